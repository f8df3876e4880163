from ipm.core.messages import Reply, Request
from ipm.store.bill import Bill
from ipm.store.records import BatchRecord, CallRecord, SentRecord


def test_a_call_lost_at_a_kill_still_counts_when_a_batch_sends_it_again():
    bill = Bill()
    bill.see(SentRecord("key", "model", 2.0))
    bill.see(BatchRecord("job", "model", calls={"key": 1.0}))
    bill.see(CallRecord("key", "task", 0, "answer", "model", Request((), 9, 0.0), Reply(""), None, spent_usd=0.5))
    assert (bill.calls, bill.usd) == (2, 2.5)
