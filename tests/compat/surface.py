"""Lists what programs can rely on, one promise a line. A breaking change loses a line."""

import dataclasses
import inspect
import re
import subprocess
import urllib.request

from google.protobuf import descriptor_pb2

import cubeplan
from harness import ROOT

SHAPE = "64x64x64 --chip 910B1"
TABLES = {
    "plan": f"{SHAPE} --top 2",
    "explain": SHAPE,
    "evaluate": SHAPE,
    "verify": SHAPE,
    "tune kernel_details.csv": "--chip 910B3 --effort fast",
    "tune config.json": "--chip 910B3 --effort fast --tokens 1",
    "measure": f"{SHAPE} --repeats 3 --run nproc",  # It prints a number.
    "advise kernel_details.csv": "--chip 910B3 --effort fast",
    "compare config.json": "--chip 910B3 --tokens 1",
    "chips": "",
    "store stats": "",
    "store list": "",
    "store list --measurements": "",
    "jobs list": "--server ADDRESS",
}


def of_message(message, scope):
    name = f"{scope}.{message.name}"
    yield f"message {name}"
    for field in message.field:
        kind = field.type_name or field.Type.Name(field.type)
        oneof = (f" in {message.oneof_decl[field.oneof_index].name}"
                 if field.HasField("oneof_index") else "")
        repeated = "repeated " if field.label == field.LABEL_REPEATED else ""
        yield f"field {name}.{field.name} = {field.number} {repeated}{kind}{oneof}"
    for nested in message.nested_type:
        yield from of_message(nested, name)
    yield from of_enums(message.enum_type, name)


def of_enums(enums, scope):
    for enum in enums:
        for value in enum.value:
            yield f"enum {scope}.{enum.name}.{value.name} = {value.number}"


def of_proto(folder=ROOT / "proto"):
    files = sorted(folder.glob("cubeplan/*/*.proto"))
    described = subprocess.check_output(["protoc", "-I", folder, "-o", "/dev/stdout", *files])
    for file in descriptor_pb2.FileDescriptorSet.FromString(described).file:
        for message in file.message_type:
            yield from of_message(message, file.package)
        yield from of_enums(file.enum_type, file.package)
        for service in file.service:
            for rpc in service.method:
                yield (f"rpc {file.package}.{service.name}.{rpc.name} "
                       f"{'stream ' * rpc.client_streaming}{rpc.input_type} "
                       f"{'stream ' * rpc.server_streaming}{rpc.output_type}")


def of_flags(test, program, command=""):
    text = test.cubeplan(f"{command} --help", program=program).stdout
    for names in re.findall(r"^ +((?:-[-\w]+(?:\{\w+\})?[, ]?)+)", text, re.MULTILINE):
        for flag in re.findall(r"-[-\w]+", names):
            yield " ".join(f"flag {program} {command} {flag}".split())
    listed = re.search(r"^(?:Subc|C)ommands:\n((?: .*\n)+)", text, re.MULTILINE)
    for name in re.findall(r"^  (\w+)", listed[1] if listed else "", re.MULTILINE):
        yield from of_flags(test, program, f"{command} {name}")


def offers(test, flag, command="plan"):
    """The values of a flag, as a shell would complete them."""
    return test.cubeplan(f"__complete {command} {flag}", "").stdout.split()[1:]


def of_values(test):
    for flag in "--kernel --dtype --b-format --quant --epilogue --cache --cann --effort".split():
        yield from (f"value {flag} {value}" for value in offers(test, flag))
    yield from (f"value --to {value}" for value in offers(test, "--to", "export"))
    for kernel in set(offers(test, "--kernel")) - {"stock"}:  # That has none of its own.
        for template in offers(test, f"--kernel {kernel} --template"):
            yield f"value --kernel {kernel} --template {template}"


def of_service(test):
    test.copy_examples()
    server, address = test.serve("--db server.db --metrics-listen 127.0.0.1:0")
    test.cubeplan(f"tune {SHAPE} --request-id one --server {address}")
    for command, flags in TABLES.items():
        for column in test.table(f"{command} {flags.replace('ADDRESS', address)}")[0]:
            yield f"column {command}: {column}"
    for chip in test.table("chips"):
        yield f"chip {chip['chip']}"
    port = re.search(r"metrics on port (\d+)", server.said)[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{port}/metrics") as page:
        for metric in re.findall(r"# TYPE (cubeplan_.*)", page.read().decode()):
            yield f"metric {metric}"


def of_parameters(name, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        by_name = parameter.kind == parameter.KEYWORD_ONLY
        yield f"python {name}({parameter.name})" + ("" if by_name else f" at {place}")
        if parameter.default is not parameter.empty:
            yield f"python {name}({parameter.name}) = {parameter.default!r}"


def of_python():
    for name in cubeplan.__all__:
        kind = getattr(cubeplan, name)
        for base in kind.__mro__:
            yield f"python {name} is {base.__name__}"
        if issubclass(kind, Exception):
            continue
        if dataclasses.is_dataclass(kind):
            yield from (f"python {name}.{field.name}" for field in dataclasses.fields(kind))
        for field, _ in inspect.getmembers(kind, lambda member: isinstance(member, property)):
            if not field.startswith("_"):
                yield f"python {name}.{field}"
        yield from of_parameters(name, kind)
        for method, function in inspect.getmembers(kind, inspect.isfunction):
            if not method.startswith("_"):
                yield from of_parameters(f"{name}.{method}", function)


def promises(test):
    """`test` is a CliTest, in whose folder the programs run."""
    return {*of_proto(), *of_flags(test, "cubeplan"), *of_flags(test, "cubeplan-server"),
            *of_values(test), *of_service(test), *of_python()}
