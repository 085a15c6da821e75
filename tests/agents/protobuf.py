"""Writes protobuf without a schema."""


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def encoded(fields):
    """From field numbers to an int, text, bytes, another such dict, or a list of these.

    Zero is left out.
    """
    data = b""
    for number, values in fields.items():
        for value in filter(None, values if isinstance(values, list) else [values]):
            if isinstance(value, int):
                data += varint(number * 8) + varint(value)
            else:
                body = (
                    encoded(value)
                    if isinstance(value, dict)
                    else value.encode()
                    if isinstance(value, str)
                    else value
                )
                data += varint(number * 8 + 2) + varint(len(body)) + body
    return data
