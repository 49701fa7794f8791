"""What an agent's tool calls show.

`traces` follows the open runs, and `trace` and `sequences` read one of them call by call. `loops`, `budgets`,
`phases` and `habits` each publish one sort of finding.
"""
