#!/bin/sh
python3 -c 'import shop; assert shop.amount(123450) == "1,234.50 EUR"; print("OK")' && reward=1
echo "${reward:-0}" > /logs/verifier/reward.txt
