"""The `hf-config` model: any causal architecture of transformers, trained from scratch from a small configuration."""

from difflib import get_close_matches
from importlib.util import find_spec
from typing import Annotated, Any

import torch
from pydantic import JsonValue, PositiveInt
lazy from transformers import AutoConfig, AutoModelForCausalLM
lazy from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES as CAUSAL_ARCHITECTURES

from dyckbench import Public, UsageError
from dyckbench.training import LayeredModel

_MAX_PARAMETERS = 50_000_000


class Backbone(torch.nn.Module):
    """A transformers model without its output head. The padding id is also its start token."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.chunk = getattr(model.config, "chunk_size", 1)  # xlstm trains on whole chunks only

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        """Return the (batch, time, width) last hidden states of (batch, time) `tokens`."""
        length = tokens.shape[1] + 1
        padded = torch.nn.functional.pad(tokens, (1, -length % self.chunk))
        return self.model(input_ids=padded, use_cache=False)[0][:, 1:length]


class HfConfig(LayeredModel):
    """A causal architecture of transformers, such as llama, gpt2, mamba2 or xlstm, trained from scratch."""

    name = "hf-config"
    width = 24
    layers = 3
    examples = 160_000
    learning_rate = 0.02
    curriculum = 0.7
    architecture: Annotated[str, Public] = "llama"
    """A `model_type` of transformers."""
    config: Annotated[dict[str, JsonValue], Public] = {}
    """Configuration settings that override those derived from `width`, `layers` and `heads`."""
    max_length: PositiveInt | None = None

    def versions(self) -> dict[str, str]:
        """Return no versions, but raise `UsageError` before any work starts if transformers is not installed."""
        if find_spec("transformers") is None:
            raise UsageError("hf-config needs transformers, the extra `llm`; run: pip install transformers")
        return {}

    def network(self, symbols: int) -> torch.nn.Module:
        """Return a new network for a vocabulary of `symbols` ids.

        Raises:
            UsageError: If `architecture` or a key of `config` is unknown, or the network is too large or cannot run.
        """
        try:
            backbone = self._build_backbone(symbols).eval()
            backbone(torch.ones(1, 2, dtype=torch.long))  # incompatible sizes often fail only in a forward pass
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(
                f"transformers cannot build a small {self.architecture} ({type(error).__name__}: {error}); "
                "pass its architecture-specific settings in the option config"
            ) from error
        return backbone

    def _build_backbone(self, vocab_size: int) -> Backbone:
        config = self._build_config(vocab_size)
        with torch.device("meta"):
            parameter_count = AutoModelForCausalLM.from_config(config).num_parameters()
        if parameter_count > _MAX_PARAMETERS:
            raise UsageError(
                f"{self.architecture} would have {parameter_count:,} parameters, and the limit is {_MAX_PARAMETERS:,}; "
                "reduce its architecture-specific sizes in the option config"
            )
        return Backbone(AutoModelForCausalLM.from_config(config, dtype=torch.float32).base_model)

    def _build_config(self, vocab_size: int) -> Any:
        if self.architecture not in CAUSAL_ARCHITECTURES:
            similar = get_close_matches(self.architecture, CAUSAL_ARCHITECTURES) or ["llama", "gpt2", "mamba2"]
            raise UsageError(f"transformers has no causal architecture {self.architecture!r}; try {', '.join(similar)}")
        defaults = AutoConfig.for_model(self.architecture)
        if unknown := [name for name in self.config if not hasattr(defaults, name)]:
            raise UsageError(f"{self.architecture} has no setting {unknown[0]!r}; remove it from the option config")
        fields = vars(defaults)
        dropout_fields = [name for name, value in fields.items() if "drop" in name and isinstance(value, float)]
        settings: dict[str, Any] = dict.fromkeys(dropout_fields, 0.0)
        for name, value in (self._derive_settings(vocab_size) | self.config).items():
            if (field := defaults.attribute_map.get(name, name)) in fields or name in self.config:
                settings[field] = value
        return AutoConfig.for_model(self.architecture, **settings)

    def _derive_settings(self, vocab_size: int) -> dict[str, Any]:
        """Return the settings of a small network, each under every name that some architecture uses for it."""
        aliases = [
            (vocab_size, "vocab_size"),
            (self.width, "hidden_size embedding_dim embedding_size word_embed_proj_dim lru_width"),
            (self.layers, "num_hidden_layers num_layers num_blocks decoder_layers"),
            (self.heads, "num_attention_heads num_key_value_heads num_heads decoder_attention_heads"),
            (self.heads, "linear_num_key_heads linear_num_value_heads"),
            (self.width // self.heads, "head_dim rotary_dim linear_key_head_dim linear_value_head_dim"),
            (2 * self.width, "intermediate_size n_inner ffn_dim ffn_hidden_size decoder_ffn_dim dff"),
            (self.width, "moe_intermediate_size shared_expert_intermediate_size"),
            (4, "num_experts num_local_experts n_routed_experts"),
            (2, "num_experts_per_tok"),
            (16, "state_size chunk_size"),
            (1, "n_groups n_group topk_group"),
            (2_048, "max_position_embeddings"),
            (None, "pad_token_id bos_token_id eos_token_id"),
            (True, "is_decoder"),
        ]
        overrides: dict[str, dict[str, Any]] = {
            "mamba2": {"head_dim": 2 * self.width // self.heads},  # its inner width is twice `width`
            "xlstm": {"mode": "train", "autocast_kernel_dtype": "float32"},
        }
        return {key: value for value, keys in aliases for key in keys.split()} | overrides.get(self.architecture, {})
