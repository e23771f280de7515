import inspect


def assert_each_flag_counts(command, base, changes):
    """Each change, which is a dict of flags, alters some table. Together they cover the command's flags."""
    flags = set(inspect.signature(command).parameters) - {"threads", "report", "out"}
    assert flags == set(base).union(*changes)
    for change in changes:
        # All but the last flag only make that one valid.
        before, after = (command(**base | dict(list(change.items())[:n])).tables for n in (-1, None))
        assert any(not table.equals(before.get(name)) for name, table in after.items()), change
