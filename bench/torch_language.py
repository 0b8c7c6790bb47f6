#!/usr/bin/env python3
"""Train one transformer benchmark in PyTorch, and print its speed and peak memory as one JSON line.

    torch_language.py WORKLOAD [--mode eager|compile]
    torch_language.py WORKLOAD --save FOLDER      only writes the random model, in float32

The batch is ready in memory, AdamW is the fused one, and warm-up and compilation are not timed.
"""
import argparse
import json
import os
import resource
import statistics
from collections.abc import Callable
from typing import Any

import torch
import transformers as hf
from language_workloads import (
    CLASSES,
    CLIP_NORM,
    EVERY_LANGUAGE,
    RATE,
    WEIGHT_DECAY,
    LanguageWorkload,
)
from torch_peer import seconds_per_step

WARM_UP, SAMPLES = 2, 3


def new_model(work: LanguageWorkload) -> Any:
    kind = hf.AutoModelForSequenceClassification if work.classifies else hf.AutoModelForCausalLM
    return kind.from_config(hf.AutoConfig.for_model(**work.config))


def training_step(work: LanguageWorkload, mode: str, device: str = "cpu", bfloat16: bool = False,
                  procs: int = 1) -> Callable[[], None]:
    model = new_model(work)
    tokens = torch.randint(model.config.vocab_size, (work.batch // procs, work.tokens), device=device)
    labels = tokens[:, 0] % CLASSES if work.classifies else tokens
    if work.lora_rank:
        import peft  # Only here, since it adds to the peak.
        model = peft.get_peft_model(model, peft.LoraConfig(r=work.lora_rank, target_modules="all-linear"))
    trained = [array for array in model.to(device).train().parameters() if array.requires_grad]
    optimiser = torch.optim.AdamW(trained, RATE, weight_decay=WEIGHT_DECAY, fused=True, capturable=device != "cpu")
    if procs > 1:
        model = torch.nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
    if mode == "compile":
        model = torch.compile(model)

    def step() -> None:
        optimiser.zero_grad()
        with torch.autocast(device, torch.bfloat16, bfloat16, cache_enabled=False):
            loss = model(input_ids=tokens, labels=labels).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, CLIP_NORM)
        optimiser.step()

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workload", choices=EVERY_LANGUAGE)
    parser.add_argument("--mode", choices=["eager", "compile"], default="eager")
    parser.add_argument("--save")
    args = parser.parse_args()
    hf.logging.set_verbosity_error()
    hf.logging.disable_progress_bar()
    if args.save:
        new_model(EVERY_LANGUAGE[args.workload]).save_pretrained(args.save)
        return
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    torch.set_flush_denormal(True)
    step = training_step(EVERY_LANGUAGE[args.workload], args.mode)
    seconds_per_step(step, WARM_UP)
    seconds = statistics.median(seconds_per_step(step, 1) for _ in range(SAMPLES))
    print(json.dumps({"ms": 1e3 * seconds, "peak_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}))


if __name__ == "__main__":
    main()
