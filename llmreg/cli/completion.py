"""Shell completion: click's script for the user's shell, and where that shell looks for it."""

import subprocess
from pathlib import Path

import click
import shellingham
from click.shell_completion import get_completion_class

from llmreg.core.errors import UsageError
from llmreg.core.files import write_atomic

# Under the home folder: the script, the start-up file that loads it, and the line that does so.
_PLACES = {
    "bash": (".bash_completions/llmreg.sh", ".bashrc", "source '{script}'"),
    "zsh": (".zfunc/_llmreg", ".zshrc", "fpath+=~/.zfunc; autoload -Uz compinit; compinit"),
    "fish": (".config/fish/completions/llmreg.fish", "", ""),
}


def current_shell() -> str:
    try:
        return str(shellingham.detect_shell()[0])
    except shellingham.ShellDetectionFailure:
        raise UsageError("the shell is unknown", "Run this in bash, zsh, fish or PowerShell.") from None


def script_for(shell: str, app: click.Command) -> str:
    completion = get_completion_class("powershell" if shell == "pwsh" else shell)
    if completion is None:
        raise UsageError(f"there is no completion for {shell}", "Run this in bash, zsh, fish or PowerShell.")
    return completion(app, {}, "llmreg", "_LLMREG_COMPLETE").source()


def install(shell: str, app: click.Command) -> Path:
    text = script_for(shell, app)
    if shell in _PLACES:
        name, start_up, line = _PLACES[shell]
        script, profile = Path.home() / name, Path.home() / start_up
    else:
        profile = Path(subprocess.check_output([shell, "-NoProfile", "-Command", "$PROFILE"], text=True).strip())
        script, line = profile.with_name("llmreg.ps1"), ". '{script}'"
    write_atomic(script, text)
    if line:
        _add_line(profile, line.format(script=script).encode())
    return script


def _add_line(path: Path, line: bytes) -> None:
    if not (path.exists() and line in path.read_bytes()):
        with path.open("ab") as file:
            file.write(b"\n" + line + b"\n")
