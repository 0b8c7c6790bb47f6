singa_add_program(rnnlm SOURCES main.cc data.cc model.cc PROTOS rnnlm.proto)
set_target_properties(rnnlm PROPERTIES
  SUFFIX .bin RUNTIME_OUTPUT_DIRECTORY "${SINGA_OUTPUT_DIR}/examples/rnnlm")
