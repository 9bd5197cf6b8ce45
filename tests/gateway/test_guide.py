"""The commands of docs/gateway.md, on its configuration and a real MCP server."""

import re
import shlex

from gateways import ROOT, command
from mcp_support import open_shop


def test_the_guide_leads_from_a_file_to_a_running_gateway(start_gateway, tmp_path):
    guide = (ROOT / "docs/gateway.md").read_text()
    shop = open_shop()
    config = re.search(r"```toml\n(.*?)```", guide, re.S)[1]
    config = config.replace("http://127.0.0.1:9000/mcp", shop.url).replace(":7300", ":0")
    (tmp_path / "gateway.toml").write_text(config)

    for line in "".join(re.findall(r"```sh\n(.*?)```", guide, re.S)).splitlines():
        program, *arguments = shlex.split(line)
        assert program == "holdback-gateway"
        if arguments == ["run", "gateway.toml"]:
            assert start_gateway(config).request("GET", "/healthz").status_code == 200
        else:
            ended = command(*arguments, cwd=tmp_path)
            assert ended.returncode == 0, ended.stdout + ended.stderr
    assert [order["status"] for order in shop.orders] == ["cancelled"]
