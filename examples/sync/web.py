"""A Django site in one file: `django-admin runserver --settings web --pythonpath .`"""

from django.http import HttpRequest, JsonResponse
from django.urls import path
from django.views.decorators.http import require_POST
from purchasing import acme, charge

import holdback

ALLOWED_HOSTS = ["127.0.0.1"]
ROOT_URLCONF = __name__
SECRET_KEY = "for this example only"


@require_POST
def order(request: HttpRequest, key: str) -> JsonResponse:
    try:
        placed = acme().delegate("40 chairs", key=key, hold="1250.00 USD", budget="q4")
    except holdback.BudgetExceeded as refusal:
        return JsonResponse({"error": str(refusal)}, status=409)
    return JsonResponse({"id": placed.id, "held": str(placed.held)})


@require_POST
def pay(request: HttpRequest, key: str) -> JsonResponse:
    payment = charge({"cents": 9900}, key=key, hold="99.00 USD", budget="q4")
    return JsonResponse({"id": payment.id, "outcome": payment.view.reason or "pending"})


urlpatterns = [path("orders/<key>", order), path("payments/<key>", pay)]
