name: operands
runtime: nodejs
description: Each kind of operand that a condition can have
