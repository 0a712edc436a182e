"""A limit on what an answer cost."""

from llmreg.checks.base import PASS, AbsenceCheck, Context, Grade, fail
from llmreg.core.convert import Amount
from llmreg.core.errors import SampleError
from llmreg.core.text import dollars


class MaxCost(AbsenceCheck, kw_only=True):
    """The sample cost at most this many dollars, without its judges. A cached answer keeps its original cost."""

    reads_answer = False
    example = "max_cost: 0.002"
    value: Amount

    def grade(self, text: str, context: Context) -> Grade:
        if context.cost is None:
            raise SampleError("the cost is not known; give the model a 'price', or have the application return 'cost'")
        if context.cost <= self.value:
            return PASS
        return fail(f"expected a cost of at most {dollars(self.value)}, found {dollars(context.cost)}")
