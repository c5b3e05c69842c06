"""Quotas: whose bytes count against whom."""

import grpc
import pytest

from tests.apk.apks import build_apk, build_library
from tests.support.daemon import TELESYMD, Daemon, run


def refusal(build, api, token=""):
    with pytest.raises(grpc.RpcError) as caught:
        build.upload(api, token)
    assert caught.value.code().name == "RESOURCE_EXHAUSTED"
    return caught.value.details()


def new_token(file, tenant, scope):
    flags = ["--tokens", file, "--tenant", tenant, "--scopes", scope]
    return run(TELESYMD, "token", *flags).stdout.strip()


def test_a_refusal_names_the_quota_and_the_use(store, builds):
    first, second, third = builds.new(), builds.new(), builds.new()
    store.add(first)
    quota = 3 * builds.size - 1
    with store.serving("--quota", str(quota)) as api, store.serving() as replica:
        second.upload(api)
        assert f"uses {2 * builds.size} bytes of its quota of {quota}" in refusal(third, api)
        assert len(store.files("blobs")) == 2
        replica.call("DeleteBuild", id=first.id)
        third.upload(api)


def test_each_tenant_has_its_own_quota(store, builds, tmp_path):
    tokens = tmp_path / "tokens"
    small, other, big = (new_token(tokens, name, "upload") for name in ("small", "other", "big"))
    quotas = ["--quota", f"BIG={2 * builds.size}", "--quota", str(builds.size)]
    with store.serving("--tokens", tokens, *quotas) as api:
        for token in (small, other, big, big):
            builds.new().upload(api, token)
        assert "tenant small " in refusal(builds.new(), api, small)
        assert "tenant big " in refusal(builds.new(), api, big)


def test_contributions_leave_uploads_all_their_room(store, builds, tmp_path):
    tokens = tmp_path / "tokens"
    agent, ci = (new_token(tokens, "default", scope) for scope in ("contribute", "upload"))
    flags = ["--tokens", tokens, "--quota", str(2 * builds.size)]
    with store.serving(*flags) as api:
        for _ in range(2):
            builds.new().upload(api, agent)
        refusal(builds.new(), api, agent)
        builds.new().upload(api, ci)
    with store.serving(*flags) as api:
        refusal(builds.new(), api, agent)
        builds.new().upload(api, ci)
        refusal(builds.new(), api, ci)


def test_an_apks_members_count_too(store, builds, tmp_path):
    library = build_library(tmp_path).path
    apk = build_apk(tmp_path / "app.apk", {}, deflated={"lib/x86_64/libx.so": library}).path
    use = apk.stat().st_size + library.stat().st_size
    with store.serving("--quota", str(use + builds.size - 1)) as api:
        api.upload(apk)
        assert f"uses {use} bytes" in refusal(builds.new(), api)


def test_without_a_quota_nothing_is_scanned(store, builds):
    for folder in ("blobs", "builds"):
        # Listing the folder would fail on this.
        store.plant(f"default/{folder}/zz/file").with_name("loop").symlink_to("loop")
    with store.serving("--quota", "other=1GB") as api:
        builds.new().upload(api)
    with store.serving("--quota", "1GB") as api, pytest.raises(grpc.RpcError, match="cannot list"):
        builds.new().upload(api)


def test_the_command_line_reports_a_refusal_but_not_for_a_stored_file(store, app, builds, tmp_path):
    (tmp_path / "other").write_bytes(builds.new().data)
    with Daemon(store.path, "--quota", str(builds.size)) as daemon:
        for _ in range(2):
            daemon.telesym("upload", app.path)
        done = daemon.telesym("upload", tmp_path / "other", check=False)
    assert done.returncode != 0 and "--quota" in done.stderr
