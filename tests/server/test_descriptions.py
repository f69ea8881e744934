"""The protocol, the methods' descriptions and the clients agree on every method and option."""

import pytest

import varibatch
from tests.support.data import METHODS
from varibatch.v1.sampler_pb2 import SamplerSpec

FIELDS = SamplerSpec.DESCRIPTOR.fields_by_name
OPTIONS = [(method, field) for method in METHODS for field in FIELDS[method].message_type.fields]


@pytest.mark.parametrize(("method", "field"), OPTIONS, ids=lambda each: getattr(each, "name", each))
def test_a_methods_option_reaches_its_plan_from_both_clients(cli, client, dataset, method, field):
    given = {"method": method} | ({"mix_by": "label"} if field.name == "single_source" else {})
    usual = client.plan(dataset, 10, **given)
    flag = "--" + field.name.replace("_", "-")
    if field.type == field.TYPE_BOOL:
        value, arguments = True, [flag]
    else:
        value = usual.options.get(field.name, 2) / 2
        value = value if field.type == field.TYPE_DOUBLE else int(value)
        arguments = [f"{flag}={value!r}"]
    plan = client.plan(dataset, 10, **given, **{field.name: value})
    assert plan.options[field.name] == value
    assert plan.plan_id != usual.plan_id
    arguments += [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]
    assert plan.plan_id in cli("sample", dataset, "-k10", *arguments).stderr
    assert field.name in varibatch.SamplerOptions.__annotations__


def test_the_help_of_a_flag_is_its_fields_comment(cli):
    text = " ".join(cli("sample", "--help").stdout.split())
    assert "kdpp_coreset: The number of cells." in text
    assert "dpp_map, herding, sbq: Each step chooses" in text
    assert "herded_epochs: How many batches exchange rows" in text
