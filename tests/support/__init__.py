import pytest

pytest.register_assert_rewrite("support.cases", "support.pipelines")
