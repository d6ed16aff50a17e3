def write(record, folder, registry=None):
    pass


def notebook_html(record, registry=None):
    return ""
