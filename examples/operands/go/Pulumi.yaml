name: operands
runtime: go
description: Each kind of operand that a condition can have
