"""Why an operation was refused. Pages and the API show `message` and answer with `status`."""


class Refused(Exception):
    status = 400

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class Forbidden(Refused):
    """The person's role does not allow it."""

    status = 403


class Conflict(Refused):
    """The request is sound, but clashes with what is stored."""

    status = 409


class TooLarge(Refused):
    status = 413
