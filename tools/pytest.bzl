"""Runs one Python test file under the system's pytest."""

def pytest(name, data = [], **kwargs):
    """Runs `name`.py from the root of the runfiles, so `data` is at its workspace path.

    Args:
      name: The test, and the stem of its file.
      data: The modules, programs and files that it uses.
      **kwargs: Passed to sh_test.
    """

    # buildifier: disable=native-sh-test
    native.sh_test(
        name = name,
        srcs = ["//tools:pytest.sh"],
        args = ["$(rootpath %s.py)" % name],
        data = data + [name + ".py"],
        **kwargs
    )
