"""What `model.precision=auto` means on this machine."""

import torch


def fastest_precision(device_type: str) -> str:
    """bfloat16 only where the hardware has it, since torch's emulation is slow."""
    if device_type == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float32"
    return "bfloat16" if torch.cpu._is_avx512_bf16_supported() else "float32"
