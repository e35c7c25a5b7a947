"""What Windows and narrow consoles do, acted out."""

import io
import sys
from pathlib import Path

import pytest
import torch

import rspn
from rspn.cli import main
from rspn.files import write_bytes
from tests.runs.nets import stack_net


@pytest.mark.parametrize("refusals", [2, 99])
def test_a_file_that_another_program_holds_open(monkeypatch, refusals):
    Path("book.xlsx").write_text("old")
    replace, left = Path.replace, iter(range(refusals))

    def refusing(source, target):
        if next(left, None) is not None:
            raise PermissionError(13, "Access is denied", str(source))
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    if refusals == 99:
        with pytest.raises(PermissionError, match=r"open in another program: 'book\.xlsx'"):
            write_bytes("book.xlsx", b"new")
    else:
        write_bytes("book.xlsx", b"new")
    assert Path("book.xlsx").read_text() == ("old" if refusals == 99 else "new")
    assert list(Path().iterdir()) == [Path("book.xlsx")]


def test_a_run_resumes_though_its_lock_file_has_gone():
    x = torch.randn(4, 2, 3)
    data, options = (x, x[..., :2]), {"out": "run", "steps": 2, "validate_every": 1}
    losses = iter([1])

    def loss(y, target):
        if torch.is_grad_enabled() and not next(losses, 0):
            raise KeyboardInterrupt
        return y.square().mean()

    with pytest.raises(KeyboardInterrupt):
        rspn.train(stack_net(), data, loss=loss, **options)
    Path("run/.rspn-lock").unlink(missing_ok=True)
    assert rspn.train(stack_net(), data, resume=True, **options).metrics["train/steps"] == 2


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
@pytest.mark.slow
def test_a_console_that_lacks_a_letter(monkeypatch, encoding):
    rows = [f"{n},{'αβ'[n > 4]}" for n in range(10)]
    Path("t.csv").write_text("\n".join(["σ ─ 温度,λ", *rows]), "utf-8")

    def printed(*arguments):
        streams = [io.TextIOWrapper(io.BytesIO(), encoding, e) for e in ("strict", "replace")]
        monkeypatch.setattr(sys, "stdout", streams[0])
        monkeypatch.setattr(sys, "stderr", streams[1])
        with pytest.raises(SystemExit, match="0"):
            main(arguments)
        streams[0].flush()
        return streams[0].buffer.getvalue()

    assert b"Saved" in printed("fit", "t.csv", "--target", "λ", "--out", "Ω", "trainer.steps=2")
    assert b"Outputs" in printed("show", "Ω")
    assert printed("predict", "Ω", "t.csv").decode().startswith("σ ─ 温度,λ,predicted_λ")


def test_a_config_as_notepad_saves_it_in_a_folder_of_any_name(command):
    (folder := Path("é ${a}, #1", "experiment")).mkdir(parents=True)
    text = "# @package _global_\r\ndefaults: [majority, _self_]\r\ntrainer: {steps: 3}\r\n"
    (folder / "mine.yaml").write_bytes(text.encode("utf-8-sig"))
    assert command(["train", "experiment=mine", "out=run", f"--config-dir={folder.parent}"])[0] == 0
    assert rspn.load("run").metrics["train/steps"] == 3
