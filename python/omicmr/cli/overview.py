"""The program's help and exit statuses, which need no library."""

from omicmr.commands.registry import COMMANDS

USER_ERROR, INTERRUPTED = 2, 130
HELP_FLAGS = ("-h", "--help")
OVERVIEW = "\n".join(
    [
        "Usage: omicmr COMMAND [OPTIONS]\n",
        "  Mendelian randomization for molecular traits. Start with: omicmr demo\n",
        "Commands:",
        *(f"  {name:11}{summary}" for name, (_, summary) in COMMANDS.items()),
        "\nOptions:",
        "  --version   Show the version and the SIMD path in use.",
        "  -h, --help  Show this message, or after a command its options.\n",
    ]
)
