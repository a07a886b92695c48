"""Evaluate logical rules over a small knowledge base, with tensors.

A predicate of k arguments is a tensor with k axes, which holds a truth value from 0 to 1 for each tuple of
people. A join is an einsum, the connectives are elementwise, and a quantifier is a reduction. With facts that
are all 0 or 1 this is ordinary logic. With uncertain facts, gradients say which ones a conclusion rests on.

    python examples/logic_rules.py
"""

import argparse

import singe as sg
from devices import add_device_option

PEOPLE = ["Ada", "Ben", "Cleo", "Dan", "Eve", "Finn"]
PARENT = {("Ada", "Ben"): 1.0, ("Ada", "Cleo"): 1.0, ("Ben", "Dan"): 0.9, ("Cleo", "Eve"): 1.0, ("Dan", "Finn"): 0.6}
MUSICIAN = {("Ben",): 1.0, ("Cleo",): 0.7, ("Eve",): 1.0}


def predicate(facts, device="cpu"):
    """The tensor of a table of facts. Whatever the table leaves out is false."""
    arity = len(next(iter(facts)))
    truth = sg.zeros((len(PEOPLE),) * arity, device=device)
    for people, value in facts.items():
        truth[tuple(map(PEOPLE.index, people))] = value
    return truth


def facts_of(truth):
    """The table of all that is not false."""
    places = zip(*(axis.tolist() for axis in sg.nonzero(truth)))
    return {tuple(PEOPLE[index] for index in place): truth[place].item() for place in places}


def both(a, b):
    return a * b


def either(a, b):
    return a + b - a * b


def negation(a):
    return 1 - a


def implies(a, b):
    return either(negation(a), b)


def exists(a, axis):
    return sg.max(a, axis=axis)


def for_all(a, axis):
    return sg.min(a, axis=axis)


def join(equation, *predicates):
    """The conjunction of predicates, where variables missing from the result are existential: their proofs add up."""
    return sg.clip(sg.einsum(equation, *predicates), max=1)


def derive(parent, musician):
    """Every rule's conclusions, by name."""
    # sibling(x, y) <- parent(p, x), parent(p, y), x != y
    sibling = both(join("px,py->xy", parent, parent), negation(sg.eye(len(PEOPLE), device=parent.device)))

    # ancestor(x, z) <- parent(x, z); or ancestor(x, y), parent(y, z). No chain is longer than there are people.
    ancestor = parent
    for _ in PEOPLE:
        ancestor = either(parent, join("xy,yz->xz", ancestor, parent))

    return {
        "grandparent": join("xy,yz->xz", parent, parent),
        "sibling": sibling,
        "cousin": join("px,pq,qy->xy", parent, sibling, parent),
        "ancestor": ancestor,
        # x has a child, and each child of x is a musician
        "raised_musicians": both(exists(parent, axis=1), for_all(implies(parent, musician), axis=1)),
    }


def evidence(rule, *people, device="cpu"):
    """How much one conclusion changes with each stated fact about parents."""
    place = tuple(map(PEOPLE.index, people))
    parent, musician = predicate(PARENT, device), predicate(MUSICIAN, device)
    slopes = sg.grad(lambda parent: derive(parent, musician)[rule][place])(parent)
    return facts_of(sg.where(parent > 0, slopes, 0))


def show(name, facts):
    for people, value in facts.items():
        print(f"  {value:4.2f}  {name}({', '.join(people)})")


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_device_option(parser)
    device = parser.parse_args(argv).device
    print("Conclusions:")
    for name, truth in derive(predicate(PARENT, device), predicate(MUSICIAN, device)).items():
        show(name, facts_of(truth))
    print("The slope of ancestor(Ada, Finn) in each fact:")
    show("parent", evidence("ancestor", "Ada", "Finn", device=device))


if __name__ == "__main__":
    main()
