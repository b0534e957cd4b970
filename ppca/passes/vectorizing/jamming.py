from ppca.passes.pipelining.obstacles import Obstacle


def jammed(routine, loop, context):
    raise Obstacle(None, "x")
