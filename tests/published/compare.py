#!/usr/bin/env python3
"""Compare Weft with PyTorch on published weights: logits, five training steps, and the weights that Weft saves.

Needs torch, timm, transformers and safetensors, and downloads about 600 MB from Hugging Face.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file

ROOT = Path(__file__).resolve().parents[2]
STEPS, RATE, TOLERANCE = 5, 1e-3, 1e-4

Tensors = dict[str, torch.Tensor]


def run_weft(name: str, task: Tensors, text: str, device: str) -> tuple[Tensors, Tensors]:
    with tempfile.TemporaryDirectory() as folder:
        save_file(
            {key: t.contiguous().clone() for key, t in task.items()},
            f"{folder}/task.safetensors",
            {"lr": str(RATE), "text": text},
        )
        files = ["--weights", hf_hub_download(name, "model.safetensors")]
        if text:
            files += ["--tokenizer", hf_hub_download(name, "tokenizer.json")]
        subprocess.run(
            [ROOT / "bazelw", "run", "//tests/published:train", "--", folder, "--device", device, *files], check=True
        )
        return load_file(f"{folder}/results.safetensors"), load_file(f"{folder}/trained.safetensors")


def run_torch(model: torch.nn.Module, logits_of: Callable[[torch.Tensor], torch.Tensor], task: Tensors) -> Tensors:
    model.eval()
    first = logits_of(task["inputs"][0]).detach()
    model.train()
    sgd = torch.optim.SGD(model.parameters(), lr=RATE, momentum=0.9)
    losses = []
    for inputs, labels in zip(task["inputs"], task["labels"], strict=True):
        sgd.zero_grad()
        loss = torch.nn.functional.cross_entropy(logits_of(inputs).flatten(0, -2), labels.flatten())
        loss.backward()
        sgd.step()
        losses.append(loss.detach())
    return {"logits": first, "losses": torch.stack(losses)}


def agrees(label: str, actual: Tensors, expected: Tensors) -> bool:
    """Each error is relative to the largest magnitude among the expected tensors."""
    if actual.keys() != expected.keys() or any(actual[key].shape != expected[key].shape for key in expected):
        print(f"{label}: the names or shapes differ")
        return False
    error = max((actual[key] - expected[key]).abs().max().item() for key in expected)
    scale = max(tensor.abs().max().item() for tensor in expected.values() if tensor.is_floating_point())
    print(f"{label}: {error / scale:.1e} of {scale:.3g}")
    return error <= TOLERANCE * scale


def compare(name: str, results: Tensors, expected: Tensors, trained: Tensors, model: torch.nn.Module) -> bool:
    verdicts = [agrees(f"{name} {key}", {key: results[key]}, {key: expected[key]}) for key in expected]
    return agrees(f"{name} saved weights", trained, model.state_dict()) and all(verdicts)


def check_resnet(name: str, device: str) -> bool:
    model = timm.create_model(f"hf_hub:{name}", pretrained=True)
    task = {"inputs": torch.randn(STEPS, 8, 3, 224, 224), "labels": torch.randint(1000, (STEPS, 8))}
    results, trained = run_weft(name, task, "", device)
    return compare(name, results, run_torch(model, model, task), trained, model)


def check_gpt2(name: str, device: str) -> bool:
    model = transformers.GPT2LMHeadModel.from_pretrained(name, attn_pdrop=0.0, embd_pdrop=0.0, resid_pdrop=0.0)
    text = (ROOT / "docs/architecture.md").read_text() + "naïve 東京 🙂\t\u00a0 it's   12345\r\n"
    tokens = torch.tensor(transformers.AutoTokenizer.from_pretrained(name).encode(text, verbose=False))
    passages = tokens[: STEPS * 2 * 65].view(STEPS, 2, 65)
    task = {"inputs": passages[..., :-1], "labels": passages[..., 1:]}
    results, trained = run_weft(name, task, text, device)
    same_tokens = torch.equal(results["tokens"], tokens)
    print(f"{name} tokens: {'the same' if same_tokens else 'different'}")
    expected = run_torch(model, lambda inputs: model(inputs).logits, task)
    return compare(name, results, expected, trained, model.transformer) and same_tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="Weft's; PyTorch runs on the CPU")
    device = parser.parse_args().device
    torch.manual_seed(0)
    verdicts = [check_resnet("timm/resnet18.a1_in1k", device), check_gpt2("openai-community/gpt2", device)]
    print("all agree" if all(verdicts) else f"some differ by more than {TOLERANCE}")
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
