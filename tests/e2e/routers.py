"""Files and requests for the tests of routers."""

TO_NEW = '{ equals = { kind = "new"; }; to = "new"; }'
AFTER = '{ after = { gate = "g"; id = "move"; }; to = "new"; }'


def routed(rules=TO_NEW, keys='default = "old";', new="", top=""):
    """A file with the router `r`, whose rules start on the third line after `top`."""
    backends = f"backends = {{ old = {{}}; new = {{ {new} }}; }};"
    return f"{top}\nrouters = {{ r = {{ {backends}\nrules = ( {rules} );\n{keys} }}; }};\n"


def route(host, name="r", id=None, pin=None, **attrs):
    answer = host.call("route", name=name, id=id, pin=pin, attrs=attrs)
    return answer["verdict"], answer["backend"], answer["reason"]
