import pytest

import farfield_fast as ff


@pytest.fixture(params=ff.instruction_sets())
def instruction_set(request):
    """Runs a test once for each variant of the kernels that this processor has."""
    fastest = ff.instruction_set()
    ff.use_instruction_set(request.param)
    yield request.param
    ff.use_instruction_set(fastest)
