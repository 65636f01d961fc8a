"""The error that tells a person or a model why a request was refused."""

FORBIDDEN = "FORBIDDEN"
NOT_FOUND = "NOT_FOUND"


class Refusal(Exception):
    """Rolls back what the command or tool had changed. The message names the cause and the fix."""

    def __init__(self, message: str, code: str = "INVALID") -> None:
        super().__init__(message)
        self.message = message
        self.code = code
