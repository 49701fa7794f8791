"""What an agent's tool calls show.

`call_logs` follows the open runs, and `call_log` and `sequences` read one of them call by call. `loops`,
`budgets`, `phases` and `habits` each publish one sort of finding.
"""
