import ufl


def build(u, v, f):
    return f * ufl.inner(ufl.grad(u), ufl.grad(v)) * ufl.dx
