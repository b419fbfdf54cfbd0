name: operands
runtime: python
description: Each kind of operand that a condition can have
