"""Six everyday uses of first, has_seen and last_seen."""

import time

import beava as bv
from report import report


@bv.event
class Login:
    user_id: str
    device_id: str
    status: str


@bv.event
class Payment:
    user_id: str
    card_id: str
    amount: float
    status: str
    country: str


@bv.table(key="user_id")
def Visitor(logins: Login):
    return logins.group_by("user_id").agg(
        first_device=bv.first("device_id"),
        last_activity=bv.last_seen(),
        # The client's last_seen takes no `where`, but a dict reaches the server's.
        last_failed_login={"op": "last_seen", "where": "(status == 'failed')"},
    )


@bv.table(key="user_id")
def Payer(payments: Payment):
    return payments.group_by("user_id").agg(has_paid=bv.has_seen(where=bv.col("status") == "completed"))


@bv.table(key="user_id")
def FirstPayment(payments: Payment):
    completed = payments.filter(bv.col("status") == "completed")
    return completed.group_by("user_id").agg(first_amount=bv.first("amount"))


@bv.table(key="card_id")
def Card(payments: Payment):
    return payments.group_by("card_id").agg(used_abroad=bv.has_seen(where=bv.col("country") != "US"))


def observe(app):
    app.register(Login, Payment, Visitor, Payer, FirstPayment, Card)

    def log_in(device, status):
        time.sleep(0.003)
        before_ms = time.time_ns() // 1_000_000
        app.push("Login", {"user_id": "u1", "device_id": device, "status": status})
        after_ms = time.time_ns() // 1_000_000
        return {"beforeMs": before_ms, "afterMs": after_ms, **app.get("Visitor", "u1")}

    def pay(amount, status, country):
        fields = {"user_id": "u1", "card_id": "c1", "amount": amount, "status": status, "country": country}
        app.push("Payment", fields)
        return {**app.get("Payer", "u1"), **app.get("FirstPayment", "u1"), **app.get("Card", "c1")}

    return {
        "stranger": app.get("Visitor", "u1"),
        "logins": [log_in("phone", "ok"), log_in("laptop", "failed"), log_in("tablet", "ok")],
        "payments": [pay(5.5, "declined", "US"), pay(20.0, "completed", "FR"), pay(9.5, "completed", "US")],
    }


report(observe)
