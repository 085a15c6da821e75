from porting.histories import Block, lines

_KINDS = {"asked": "prompt", "said": "text"}


def sent(layout):
    [file] = layout.files
    return [Block(_KINDS[line["toy"]], line["text"]) for line in lines(file.data)]
