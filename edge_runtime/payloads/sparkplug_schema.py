"""The parts of Sparkplug B's protobuf schema that carry readings, by the specification's field numbers.

Built at import, so that it fits whichever protobuf is installed. Fields left out are skipped by the parser.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, FLOAT, DOUBLE, BOOLEAN, STRING, DATETIME, TEXT = range(1, 15)
TEMPLATE = 19

_SCALARS = (
    ("int_value", "uint32"),
    ("long_value", "uint64"),
    ("float_value", "float"),
    ("double_value", "double"),
    ("boolean_value", "bool"),
    ("string_value", "string"),
)
_MESSAGES: dict[str, dict[int, tuple[str, str]]] = {
    "Payload": {
        1: ("timestamp", "uint64"),
        2: ("metrics", "Metric[]"),
        3: ("seq", "uint64"),
        4: ("uuid", "bytes"),
        5: ("body", "bytes"),
    },
    "Metric": {
        1: ("name", "string"),
        2: ("alias", "uint64"),
        3: ("timestamp", "uint64"),
        4: ("datatype", "uint32"),
        5: ("is_historical", "bool"),
        7: ("is_null", "bool"),
        9: ("properties", "PropertySet"),
        **dict(enumerate(_SCALARS, 10)),
        18: ("template_value", "Template"),
    },
    "Template": {2: ("metrics", "Metric[]"), 4: ("template_ref", "string"), 5: ("is_definition", "bool")},
    "PropertySet": {1: ("keys", "string[]"), 2: ("values", "PropertyValue[]")},
    "PropertyValue": {1: ("type", "uint32"), **dict(enumerate(_SCALARS, 3))},
}


def _payload_class() -> Any:
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="sparkplug_b.proto", package="sparkplug", syntax="proto2")
    for title, fields in _MESSAGES.items():
        message = file.message_type.add(name=title)
        for number, (name, declared) in fields.items():
            kind = declared.removesuffix("[]")
            label = kinds.LABEL_OPTIONAL if kind == declared else kinds.LABEL_REPEATED
            field = message.field.add(name=name, number=number, label=label)
            if kind in _MESSAGES:
                field.type = kinds.TYPE_MESSAGE
                field.type_name = f".sparkplug.{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
            if name.endswith("_value"):
                if not message.oneof_decl:
                    message.oneof_decl.add(name="value")
                field.oneof_index = 0
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("sparkplug.Payload"))


Payload = _payload_class()
