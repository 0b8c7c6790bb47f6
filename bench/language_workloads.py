"""The transformer benchmarks: what `singa` and PyTorch both train, with random weights and no dropout."""
from typing import Any, NamedTuple

CLASSES = 4
RATE, CLIP_NORM, WEIGHT_DECAY = 1e-5, 1.0, 0.01


class LanguageWorkload(NamedTuple):
    config: dict[str, Any]  # What config.json has beyond the defaults of its model_type.
    batch: int
    tokens: int
    lora_rank: int = 0  # On every linear layer of the blocks.

    @property
    def classifies(self) -> bool:
        return "num_labels" in self.config


GPT2 = {"model_type": "gpt2", "resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0, "use_cache": False}
SMALL_GPT = GPT2 | {"vocab_size": 256, "n_positions": 256, "n_embd": 384, "n_layer": 6, "n_head": 6, "bos_token_id": 0,
                    "eos_token_id": 0}
MINILM = {"model_type": "bert", "hidden_size": 384, "intermediate_size": 1536, "num_hidden_layers": 6,
          "num_attention_heads": 12, "hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0,
          "num_labels": CLASSES}
SMOLLM2 = {"model_type": "llama", "vocab_size": 49152, "hidden_size": 576, "intermediate_size": 1536,
           "num_hidden_layers": 30, "num_attention_heads": 9, "num_key_value_heads": 3, "tie_word_embeddings": True,
           "use_cache": False}

LANGUAGE = {
    "small_gpt": LanguageWorkload(SMALL_GPT, 8, 256),
    "minilm": LanguageWorkload(MINILM, 16, 128),
    "gpt2": LanguageWorkload(GPT2, 4, 128),
    "smollm2_lora": LanguageWorkload(SMOLLM2, 4, 128, lora_rank=8),
}
LANGUAGE_FOR_GPUS = {
    "gpt2_large_batch": LanguageWorkload(GPT2, 32, 1024),
    "smollm2_lora_large_batch": LanguageWorkload(SMOLLM2, 16, 1024, lora_rank=8),
}
TINY_GPT = LanguageWorkload(SMALL_GPT | {"n_positions": 128, "n_embd": 256, "n_layer": 4, "n_head": 4}, 8, 128)
EVERY_LANGUAGE = LANGUAGE | LANGUAGE_FOR_GPUS | {"tiny_gpt": TINY_GPT}
