"""Picks an agent for each domain given: python examples/route_tasks.py BROKER PREFIX DOMAIN..."""

import sys

from trackrecord.client import Subscriber

broker, prefix, *domains = sys.argv[1:]

with Subscriber(broker, prefix) as library:
    for domain in domains:
        # Answered from the local copy. Pass explore=True to give new agents their chance.
        choices = library.route(domain)
        if not choices:
            sys.exit("no agent has a record yet")
        best = choices[0]
        doubt = " (others may be as good)" if best.tied else ""
        print(f"{domain}: {best.agent}, {best.success_rate:.0%} over {best.outcomes} outcomes{doubt}")
