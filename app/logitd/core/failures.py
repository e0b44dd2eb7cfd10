"""Why a fit can fail. Terms are given by index, since only the caller knows their names."""

from collections.abc import Callable


class FitFailure(Exception):
    code: str
    template: str

    def __init__(self, terms: list[int] | None = None) -> None:
        super().__init__(terms)
        self.terms = terms or []

    def describe(self, name_of: Callable[[int], str], learning_rate: float) -> str:
        names = ", ".join(repr(name_of(term)) for term in self.terms[:20])
        if len(self.terms) > 20:
            names += f" and {len(self.terms) - 20} more"
        return self.template.format(terms=names, learning_rate=learning_rate)


class NotFinite(FitFailure):
    code = "not_finite"
    template = "The fit overflowed. Rescale columns or weights whose values are extremely large or small."


class Separation(FitFailure):
    code = "separation"
    template = (
        "The classes are separated, perfectly or but for ties, by {terms}, so without a penalty the "
        "coefficients would be infinite. Use penalty=l2 or, with two classes, penalty=firth; or leave out "
        "what gives the target away."
    )


class Collinearity(FitFailure):
    code = "collinear_columns"
    template = (
        "{terms} are collinear: one is a linear combination of the others, so without a penalty their "
        "coefficients have no unique value. Leave one of them out, or use penalty=l2."
    )


class Divergence(FitFailure):
    code = "diverged"
    template = (
        "The loss rose instead of falling: learning_rate={learning_rate:g} is too high for these data. "
        "Lower learning_rate, standardize the columns, or use solver=newton."
    )


class TooWide(FitFailure):
    code = "too_many_terms"
    template = (
        "There are too many terms for a fit without shrinkage, which needs their whole Hessian. "
        "Use penalty=l2, or leave out columns with many levels."
    )
