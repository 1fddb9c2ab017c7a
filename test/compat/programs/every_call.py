"""Each method of the client, with what it returns or the code that it raises."""

import beava as bv
from report import report


@bv.event
class Ride:
    rider: str
    city: str
    fare: float
    stops: int


@bv.event
def Long(rides: Ride):
    return rides.filter(bv.col("stops") > 2).with_columns(leg=bv.col("fare") / bv.col("stops"))


@bv.table(key="rider")
def Riders(rides: Long):
    return rides.group_by("rider").agg(trips=bv.count(window="1h"), legs=bv.sum("leg", where=bv.col("fare") > 5))


@bv.table(key=["rider", "city"])
def Routes(rides: Ride):
    return rides.group_by("rider", "city").agg(visits=bv.count())


@bv.table
def Everyone(rides: Ride):
    return rides.agg(takings=bv.sum("fare"))


@bv.table(key="rider")
def Misspelt(rides: Ride):
    return rides.group_by("rider").agg(tips=bv.sum("tip"))


def observe(app):
    pipeline = (Ride, Long, Riders, Routes, Everyone)
    ride = {"rider": "r7", "city": "Malmö", "fare": 12.0, "stops": 3}
    calls = {
        "register": lambda: app.register(*pipeline)["added"],
        "register again": lambda: app.register(*pipeline)["already_present"],
        "register an unknown field": lambda: app.register(*pipeline, Misspelt),
        "ping": lambda: app.ping()["registry_version"] > 0,
        "push": lambda: sorted(app.push("Ride", ride)),
        "push what a filter drops": lambda: app.push("Ride", {**ride, "stops": 1})["idempotent_replay"],
        "push an unknown event": lambda: app.push("Walk", ride),
        "push a wrong type": lambda: app.push("Ride", {**ride, "fare": "12"}),
        "get": lambda: app.get("Riders", "r7"),
        "get some features": lambda: app.get("Riders", "r7", features=["trips"]),
        "get a stranger": lambda: app.get("Riders", "nobody"),
        "get a global table": lambda: app.get("Everyone"),
        "get by a joined key": lambda: app.get("Routes", "r7|Malmö"),
        "get by a list": lambda: app.get("Routes", ["r7", "Malmö"]),
        "get an unknown table": lambda: app.get("Drivers", "r7"),
        "get an unknown feature": lambda: app.get("Riders", "r7", features=["tips"]),
        "batch_get": lambda: app.batch_get([("Riders", "r7", ["legs"]), ("Everyone", ""), ("Riders", "nobody")]),
        "dry run": lambda: app.register(*pipeline[:-1], dry_run=True)["diff"],
        "remove a table": lambda: app.register(*pipeline[:-1]),
        "remove a table by force": lambda: app.register(*pipeline[:-1], force=True)["status"],
        "get the removed table": lambda: app.get("Everyone"),
        "get a kept table": lambda: app.get("Riders", "r7"),
        "reset": app.reset,
        "get after the reset": lambda: app.get("Riders", "r7"),
    }
    outcomes = {}
    for name, call in calls.items():
        try:
            outcomes[name] = {"returned": call()}
        except bv.RegistrationError as error:
            outcomes[name] = {"raised": error.code}
    return outcomes


report(observe)
