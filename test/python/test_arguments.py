"""Wrong arguments raise, and say what is right."""

import pytest

from singa.model import *


def compiled(*layers):
    model = Sequential()
    for layer in layers or [Dense(2)]:
        model.add(layer)
    model.compile(SGD(), loss="categorical_crossentropy")
    return model


def table():
    with open("table.csv", "w") as file:
        file.write("0,1,2\n1,3,4\n")
    return Data("csvinput", path="table.csv", shape=2, batchsize=2)


MISTAKES = [
    (lambda: Dense(3, tranpose=True), TypeError, "Dense.. has no .*'tranpose'.*'transpose'"),
    (lambda: Dense(3, w_sdt=1), TypeError, "'sdt'. Did you mean 'std'"),
    (lambda: Dense("3"), TypeError, "num_output is '3', but must be an int"),
    (lambda: Dense(2.5), TypeError, "must be an int"),
    (lambda: Dense(True), TypeError, "must be an int"),
    (lambda: Dense(None), TypeError, "num_output is None"),
    (lambda: Dense(3, activation="rleu"), ValueError, "Did you mean 'relu'"),
    (lambda: Dense(3, init="gausian"), ValueError, "Did you mean 'gaussian'"),
    (lambda: Dense(3, w_param="w"), TypeError, "must be a Parameter"),
    (lambda: Dense(3, transpose="no"), TypeError, "must be True or False"),
    (lambda: Dense(3, init="none", w_std=1), ValueError, "std needs an init"),
    (lambda: Convolution2D(3, (1, 2, 3)), ValueError, r"an int or \(x, y\)"),
    (lambda: Activation("softmax", axis=1), TypeError, "'axis'"),
    (lambda: Loss("hinge"), ValueError, "softmaxloss, sigmoidloss"),
    (lambda: Parameter(level=1), ValueError, "name"),
    (lambda: RBM([]), ValueError, "out_dim is empty"),
    (lambda: RBM(3, sampling="normal"), ValueError, "gaussian"),
    (lambda: SGD(momentun=0.9), TypeError, "Did you mean 'momentum'"),
    (lambda: SGD(lr="0.1"), TypeError, "must be a number"),
    (lambda: SGD(lr_type="steps"), ValueError, "Did you mean 'step'"),
    (lambda: SGD(step=(0, 9), step_lr=(1, 2)), ValueError, "lr_type='manual'"),
    (lambda: Cluster("ws", workers=2), TypeError, "'workers'"),
    (lambda: Store(batch=2), TypeError, "Did you mean 'batchsize'"),
    (lambda: Data("csv"), ValueError, "csvinput"),
    (lambda: Data("csvinput", phase="testing"), ValueError, "Did you mean 'test'"),
    (lambda: Data("csvinput", conf={}), TypeError, "must be a Store"),
    (lambda: Sequential(argv=["script", "-resum"]), ValueError, "-resum"),
    (lambda: Sequential().add(Dense), TypeError, "takes a layer"),
    (lambda: Energy().add(Dense(3)), TypeError, "only an RBM"),
    (lambda: Sequential().compile("sgd"), TypeError, "such as SGD"),
    (lambda: Sequential().compile(SGD(), "ws"), TypeError, "such as Cluster"),
    (lambda: Sequential().compile(SGD(), loss="mse"), ValueError, "mean_squared_error"),
    (lambda: Sequential().compile(SGD(), metrics=[]), TypeError, "'metrics'"),
    (lambda: Sequential().build(), ValueError, "no layers"),
    (lambda: Sequential().fit(table(), nb_epoch=1), ValueError, "call compile"),
    (lambda: compiled().fit(table()), ValueError, "nb_epoch is 0"),
    (lambda: compiled().fit(table(), nb_epoch=1, epoch=1), TypeError, "'epochs'"),
    (lambda: compiled().fit(table(), nb_epoch=1, cluster={}), TypeError, "compile"),
    (lambda: compiled().fit(table(), "bpp", 1), ValueError, "Did you mean 'bp'"),
    (lambda: compiled().fit([[1]], [0], nb_epoch=1), TypeError, r"\(x, y\)"),
    (lambda: compiled().fit(([[1]], [0, 1]), nb_epoch=1), ValueError, "1 samples"),
    (lambda: compiled().fit(([["a"]], [0]), nb_epoch=1), TypeError, "array of numbers"),
    (lambda: compiled().fit(([[1], [2]], ["a", None]), nb_epoch=1), TypeError, "None"),
    (lambda: compiled().fit(([], []), nb_epoch=1), ValueError, "no values"),
    (lambda: compiled().fit(None, nb_epoch=1), TypeError, "a path, a Data or an array"),
    (lambda: compiled().fit(table(), nb_epoch=1, execpath="./no"), InputError, "no program"),
    (lambda: compiled().export("model.onnx"), ValueError, "needs `data`"),
    # These are singa's own messages.
    (lambda: compiled(Dense(0)).fit(table(), nb_epoch=1), InputError, "^num_output is 0 .*layer1"),
    (lambda: compiled(Dense(1)).fit(table(), nb_epoch=1), InputError, "table.csv.*label"),
    (lambda: compiled().fit("none.csv", nb_epoch=1), InputError, "none.csv"),
    (lambda: compiled().evaluate(table()), InputError, "workspace/my_model"),
]


@pytest.mark.parametrize(("call", "error", "says"), MISTAKES)
def test_mistake(call, error, says):
    with pytest.raises(error, match=says):
        call()


def test_a_failed_run_raises():
    model = Sequential()
    model.add(Dense(2))
    model.compile(SGD(lr=1e30), loss="mean_squared_error")
    with pytest.raises(RunError, match="loss"):
        model.fit(table(), nb_epoch=50)
