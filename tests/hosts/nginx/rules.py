BROKEN = "routers = { web = { bakends = {}; }; };\n"


def web(rules="", default="stable", canary="", keys="", backends="", top=""):
    """A file with the router `web`."""
    fallback = f'default = "{default}";' if default else ""
    return (
        f"{top}\nrouters = {{ web = {{\n"
        f"  backends = {{ stable = {{}}; canary = {{ {canary} }}; {backends} }};\n"
        f"  rules = ( {rules} ); {fallback} {keys}\n}}; }};\n"
    )


def connecting(keys=""):
    """Every request waits for canary."""
    return web(default="canary", canary='initial = "connecting";', keys=keys)


def rejection(response):
    return response.status, response.headers["Tidegate-Reason"]
