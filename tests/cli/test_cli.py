"""The command line itself: help, mistakes and exit statuses. Nothing here loads a model."""

import os
import subprocess
import sys

import numpy as np
import pytest

from dc_tf.cli.main import COMMANDS, main


def python(code):
    environment = {name: value for name, value in os.environ.items() if name != "TF_CPP_MIN_LOG_LEVEL"}
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=environment)


def test_help_and_mistyped_flags_import_nothing_heavy():
    done = python(
        "import sys; from dc_tf.cli.main import COMMANDS, main\n"
        "assert main(['--help']) == 0\n"
        "assert all((main([c, '--help']), main([c, '--wrng'])) == (0, 2) for c in COMMANDS)\n"
        "assert not {'tensorflow', 'keras', 'scipy', 'trimesh', 'matplotlib'} & set(sys.modules)"
    )
    assert done.returncode == 0, done.stderr
    assert len(done.stderr.splitlines()) == len(COMMANDS)


def test_a_broken_file_is_refused_before_tensorflow_loads(tmp_path):
    (tmp_path / "a.obj").write_text("")
    words = ["decompose", str(tmp_path / "a.obj"), "--out", str(tmp_path)]
    done = python(f"import sys, dc_tf.cli.main as m; print(m.main({words}), 'tensorflow' in sys.modules)")
    assert done.stdout == "1 False\n"


def test_tensorflow_starts_silently_and_stderr_still_works():
    done = python(
        "import sys; from dc_tf.cli.quiet import quiet_tensorflow\n"
        "with quiet_tensorflow():\n"
        "    import tensorflow as tf; tf.ones(2) + 1; print('heard', file=sys.stderr)"
    )
    assert done.stderr == "heard\n"


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("swp", 2, "Did you mean swap?"),
        ("swap a.npy a.npy --prat leg", 2, "Did you mean --part?"),
        ("swap a.npy a.npy --part leg --out n.glb --geometry exact", 2, "original|decoded"),
        ("swap a.npy a.npy --part leg --out n.glb --solid-resolution 9999", 2, "solid_resolution"),
        ("swap a.npy --part leg --out n.glb", 1, "two files"),
        ("swap a.npy a.npy --out n.glb", 1, "--part is missing"),
        ("swap a.npy a.npy --part leg", 1, "--out is missing"),
        ("swap a.npy a.npy --part leg --out n.fbx", 1, "n.fbx: the output's name must end in"),
        ("swap a.npy a.npy --part leg --out ./a.npy", 1, "is an input"),
        ("swap a.npy gone.obj --part leg --out n.glb", 1, "gone.obj"),
        ("swap a.npy a.npy --part leg --out n.glb --up y,z,x", 1, "3 values for 2 files"),
        ("swap a.npy a.npy --part leg --out n.glb --up -z --front z", 1, "right angles"),
        ("mix a.npy --out n.glb", 1, "name a file for each part"),
        ("mix leg= seat=a.npy --out n.glb", 1, "leg=none"),
        ("interpolate a.npy a.npy --steps 1 --out d", 2, "steps"),
        ("sample a.npy --out d", 1, "--part"),
        ("sample --count 100000 --out d", 2, "count"),
        ("decompose a.npy --out a.npy", 1, "is a file"),
        ("decompose \x1b[2J.obj --out d", 1, "\\x1b[2J.obj"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(tmp_path, monkeypatch, capsys, line, status, cause):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", np.ones((8, 8, 8), bool))
    assert main(line.split()) == status
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
    assert [file.name for file in tmp_path.iterdir()] == ["a.npy"]


def test_the_help_of_train_describes_settings_that_span_several_lines(capsys):
    assert main(["train", "--help"]) == 0
    assert "Stores the finished model's weights in 16 bits" in " ".join(capsys.readouterr().out.split())
