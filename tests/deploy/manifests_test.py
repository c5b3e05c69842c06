"""Each flag, variable, route and metric that deploy/ names exists in the real programs."""

import http.client
import os
import re
import shutil
from pathlib import Path

import pytest
import yaml

from tests.support.daemon import TELESYM, TELESYM_AGENT, TELESYMD, Daemon, new_certificate, run

DEPLOY = Path(__file__).parents[2] / "deploy"
ALERTS = "prometheus/alerts.yaml"
SCRAPE = "prometheus/kubernetes.yaml"
SERVER = ["telesymd.service", "telesymd.toml", "Dockerfile", "compose.yaml", ALERTS]
SERVER += ["kubernetes/server.yaml", "kubernetes/kustomization.yaml"]
AGENT = ["telesym-agent.service", "agent.env", "kubernetes/agent.yaml"]
NAME = r"(?<![\w-])--[a-z][\w-]*|TELESYMD?_\w+"

needs_promtool = pytest.mark.skipif(
    "PROMTOOL" not in os.environ, reason="PROMTOOL does not name promtool"
)


def read(name):
    return (DEPLOY / name).read_text()


def objects(*names):
    return [item for name in names for item in yaml.safe_load_all(read(f"kubernetes/{name}.yaml"))]


@pytest.fixture(scope="module")
def get(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("store"), "--http", "127.0.0.1:0") as daemon:
        port = int(daemon.wait_for_log(r"serving HTTP on \S+:(\d+)")[1])
        daemon.telesym("upload", TELESYM_AGENT)
        daemon.symbolize(run(TELESYM, "id", TELESYM_AGENT).stdout.strip(), [0x1000])

        def request(path):
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
            connection.request("GET", path)
            with connection.getresponse() as response:
                return response.status, response.read().decode()

        yield request


@pytest.mark.parametrize("name", SERVER + AGENT)
def test_flags_and_variables(name):
    command = [TELESYMD] if name in SERVER else [TELESYM_AGENT, "record"]
    text = re.sub(r"^RUN (.*\\\n)*.*|`systemctl.*?`", "", read(name), flags=re.M)
    # The config file's keys are flags without their dashes.
    named = set(re.findall(NAME, re.sub(r"^#?(?=[\w-]+ = )", "--", text, flags=re.M)))
    assert named
    assert named - set(re.findall(NAME, run(*command, "--help").stdout)) == set()


def test_aws_variables():
    named = {word for name in SERVER for word in re.findall(r"AWS_\w+", read(name))}
    program = TELESYMD.read_bytes()
    assert named
    assert [word for word in named if word.encode() not in program] == []


def test_config_with_every_example_turned_on(tmp_path):
    config = tmp_path / "telesymd.toml"
    config.write_text(re.sub(r"^#(?=\w)", "", read("telesymd.toml"), flags=re.M))
    # This command parses all options, and acts on none but the token file.
    flags = ["--tokens", tmp_path / "tokens", "--scopes", "admin"]
    assert run(TELESYMD, "--config", config, "token", *flags).stdout.strip()


def test_routes(get):
    paths = set(re.findall(r"path: (/\w+)", read("kubernetes/server.yaml")))
    assert {path: get(path)[0] for path in paths} == {"/healthz": 200, "/readyz": 200}


def test_metrics_and_their_labels(get):
    lines = get("/metrics")[1].splitlines()
    selectors = re.findall(r"\b(telesym_\w+)(?:\{(\w+)=)?", read(ALERTS))
    assert selectors
    for metric, label in selectors:
        pattern = rf"{metric}\{{(.*,)?{label}=" if label else rf"{metric}\b"
        assert any(re.match(pattern, line) for line in lines), pattern


def test_pods_mount_the_files_that_they_name():
    generators = objects("kustomization")[0]["secretGenerator"]
    secrets = {item["name"]: [Path(file).name for file in item["files"]] for item in generators}
    for workload in (objects("server")[0], objects("agent")[0]):
        pod = workload["spec"]["template"]["spec"]
        volumes = {v["name"]: v["secret"]["secretName"] for v in pod["volumes"] if "secret" in v}
        container = pod["containers"][0]
        mounted = {
            f"{mount['mountPath']}/{file}"
            for mount in container["volumeMounts"]
            if mount["name"] in volumes
            for file in secrets[volumes[mount["name"]]]
        }
        named = re.findall(r"/secrets/[\w./]+", str([container["args"], container["env"]]))
        assert set(named) == mounted


def test_the_scrape_job_fits_the_alerts_and_the_services():
    (job,) = yaml.safe_load(read(SCRAPE))["scrape_configs"]
    assert set(re.findall(r'job="(\w+)"', read(ALERTS))) == {job["job_name"]}
    namespace = objects("kustomization")[0]["namespace"]
    services = {
        f"{item['metadata']['name']}.{namespace}.svc": item["spec"]
        for item in objects("server")
        if item["kind"] == "Service"
    }
    # The certificate is for the name that the agents use.
    assert job["tls_config"]["server_name"] in services
    assert job["tls_config"]["server_name"] in read("kubernetes/agent.yaml")
    (discovery,) = job["dns_sd_configs"]
    headless = services[discovery["names"][0].removesuffix(".cluster.local")]
    pod = objects("server")[0]["spec"]["template"]
    assert (headless["clusterIP"], headless["selector"]) == ("None", pod["metadata"]["labels"])
    port = {"name": job["scheme"], "containerPort": discovery["port"]}
    assert port in pod["spec"]["containers"][0]["ports"]


@needs_promtool
def test_the_scrape_job_with_promtool(tmp_path):
    for name in (SCRAPE, ALERTS):
        shutil.copy(DEPLOY / name, tmp_path)
    new_certificate(tmp_path / "telesym-ca.crt")
    done = run(os.environ["PROMTOOL"], "check", "config", tmp_path / Path(SCRAPE).name)
    assert "1 rule files found" in done.stdout


@needs_promtool
def test_alerts_with_promtool():
    done = run(os.environ["PROMTOOL"], "test", "rules", DEPLOY / "prometheus/alerts_test.yaml")
    assert "SUCCESS" in done.stdout
    tested = set(re.findall(r"alertname: (\w+)", read("prometheus/alerts_test.yaml")))
    assert tested == set(re.findall(r"alert: (\w+)", read(ALERTS)))
