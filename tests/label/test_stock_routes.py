"""The names in MONAI Label that the app replaces or overrides. These tests fail when one of them moves."""

import ast
import inspect

import pytest
from monailabel.endpoints import infer, session
from monailabel.interfaces.app import MONAILabelApp

from monai_nodule.errors import InputError
from monai_nodule.label import endpoints
from monai_nodule.label.app import NoduleApp

PATCHED = [(infer, "run_inference"), (session, "create_session"), (session, "get_session"), (session, "remove_session")]


@pytest.fixture(autouse=True)
def stock_handlers_afterwards(monkeypatch):
    for module, name in PATCHED:
        monkeypatch.setattr(module, name, getattr(module, name))


@pytest.mark.parametrize(("module", "name"), PATCHED)
def test_a_stock_route_hands_its_arguments_to_the_replaced_name_in_our_order(module, name):
    (route,) = (route for route in module.router.routes if route.name == f"api_{name}")
    (statement,) = ast.parse(inspect.getsource(route.endpoint)).body[0].body
    _, *ours = inspect.signature(getattr(endpoints, name)).parameters
    assert ast.unparse(statement).replace("background_tasks", "tasks") == f"return {name}({', '.join(ours)})"
    assert route.endpoint.__globals__ is vars(module)


def test_those_names_and_no_others_are_replaced():
    before = {module: dict(vars(module)) for module in (infer, session)}
    endpoints.replace_stock_handlers()
    changed = {
        (module, name) for module in before for name in vars(module) if vars(module)[name] is not before[module][name]
    }
    assert changed == set(PATCHED)


@pytest.mark.parametrize(("module", "name"), PATCHED)
def test_a_name_that_has_moved_is_an_error_and_not_an_unguarded_route(module, name, monkeypatch):
    monkeypatch.delattr(module, name)
    with pytest.raises(InputError, match=f"has no {module.__name__}.{name}"):
        endpoints.replace_stock_handlers()


@pytest.mark.parametrize("name", ["_load_sessions", "_download_dcmqi_tools"])
def test_the_private_methods_that_the_app_turns_off_are_still_the_ones_called(name):
    assert name in vars(NoduleApp) and f"self.{name}(" in inspect.getsource(MONAILabelApp)
