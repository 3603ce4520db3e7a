"""The one error and the one warning that eigenpose addresses to its users."""


class EigenposeError(ValueError):
    """Something the user can mend. The message names the file, the cause and the cure."""


class EigenposeWarning(UserWarning):
    """The work went on, but not quite as asked: a missing texture, an energy target not met."""
