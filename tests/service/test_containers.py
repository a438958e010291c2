"""What can be checked of the container examples without an engine or a cluster."""

import yaml

from support.program import ROOT


def test_the_kubernetes_example_has_a_valid_configuration(springclean, tmp_path):
    config_map, deployment = yaml.safe_load_all((ROOT / "containers/kubernetes.yaml").read_text())
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    ((name, text),) = config_map["data"].items()
    assert f'"{mounts["config"]}/{name}"' in (ROOT / "containers/Containerfile").read_text()

    (tmp_path / "password").write_text("secret")
    (tmp_path / name).write_text(text.replace(mounts["secret"], str(tmp_path)))
    settings = yaml.safe_load(springclean("check-config", "-c", tmp_path / name).stdout)
    assert settings["metrics"]["listen"] == f"0.0.0.0:{container['ports'][0]['containerPort']}"
