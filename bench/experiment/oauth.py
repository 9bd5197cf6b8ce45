"""A client of the OAuth server in scripts/oauth-server."""

from typing import Any
from urllib.parse import quote

import httpx


class Issuer:
    def __init__(self, url: str, client_id: str, http: httpx.AsyncClient) -> None:
        self.client_id = client_id
        self.secret = f"{client_id}: 100%+secret"
        self.revocation_endpoint = f"{url}/token/revocation"
        self._url = url
        self._http = http

    async def mint(self) -> str:
        answer = await self._post("token", grant_type="client_credentials", scope="orders")
        return str(answer.json()["access_token"])

    async def revoke(self, token: str) -> None:
        await self._post("token/revocation", token=token)

    async def is_active(self, token: str) -> bool:
        return bool((await self._post("token/introspection", token=token)).json()["active"])

    async def _post(self, path: str, **form: Any) -> httpx.Response:
        auth = (self.client_id, quote(self.secret))
        answer = await self._http.post(f"{self._url}/{path}", data=form, auth=auth)
        return answer.raise_for_status()
