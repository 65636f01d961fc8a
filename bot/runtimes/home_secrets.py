"""Where the user that Roost runs as keeps keys, tokens and passwords."""

import os
from collections.abc import Iterator
from pathlib import Path

IN_HOME = (
    # Keys and password stores.
    *(".ssh", ".gnupg", ".pki", ".password-store", ".local/share/keyrings", ".vault-token"),
    # Most programs keep their sign-ins here, among them gh, gcloud, rclone and browsers.
    *(".config", ".mozilla", ".thunderbird", "Library/Keychains", "Library/Cookies"),
    # Git and other hosts.
    *(".netrc", ".authinfo", ".git-credentials", ".gitconfig", ".cache/git", ".subversion"),
    # Clouds and clusters.
    *(".aws", ".azure", ".oci", ".kube", ".docker/config.json", ".boto", ".s3cfg", ".gsutil"),
    *(".terraformrc", ".terraform.d/credentials.tfrc.json", ".pulumi/credentials.json"),
    # Package registries.
    *(".npmrc", ".yarnrc.yml", ".pypirc", ".pip", ".gem/credentials", ".composer/auth.json"),
    *(".cargo/credentials", ".cargo/credentials.toml", ".local/share/uv/credentials"),
    *(".m2/settings.xml", ".gradle/gradle.properties"),
    # Databases.
    *(".pgpass", ".pg_service.conf", ".my.cnf", ".mylogin.cnf"),
    # Model providers.
    *(".codex", ".claude", ".claude.json", ".gemini", ".local/share/opencode"),
    *(".cache/huggingface/token", ".cache/huggingface/stored_tokens"),
    # Keys are exported in a shell's start-up files, and typed into its history.
    *(".env", ".envrc", ".profile", ".bash_profile", ".bashrc", ".zshenv", ".zprofile", ".zshrc"),
    *(".bash_history", ".zsh_history", ".local/share/fish", ".python_history", ".psql_history"),
)
MOVED_BY = (
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "GNUPGHOME",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "KUBECONFIG",
    "NETRC",
    "XDG_CONFIG_HOME",
)
"""The variables that name another place for some of them."""


def home_secrets() -> list[Path]:
    """The files and folders that exist now, with links followed."""
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 - Path.home() raises for a user with none.
    named = [*(home / name for name in IN_HOME), *_paths_in(*MOVED_BY)]
    # Leave out what Roost itself may not reach, and devices: a history may link to /dev/null.
    reached = (path.resolve() for path in named if os.access(path, os.F_OK))
    found = (path for path in reached if path.is_file() or path.is_dir())
    programs = [Path(os.path.realpath(path)) for path in _paths_in("PATH")]
    return [secret for path in dict.fromkeys(found) for secret in _without(programs, path)]


def _paths_in(*variables: str) -> list[Path]:
    names = (name for each in variables for name in os.environ.get(each, "").split(os.pathsep))
    return [Path(name) for name in names if Path(name).is_absolute()]


def _without(programs: list[Path], secret: Path) -> Iterator[Path]:
    """A secret, less the folders in it that programs are run from, such as `.config/nvm`."""
    if not any(folder.is_relative_to(secret) for folder in programs):
        yield secret
        return
    for child in sorted(secret.glob("*")):
        if not child.is_symlink() and not any(each.is_relative_to(child) for each in programs):
            yield child
