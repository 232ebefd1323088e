import pytest

from headway.core.tool_results import ResultRule, says_failure

FAILURES_OF_ANY_TOOL = [
    '{"success": false, "message": "card declined"}',
    "{'ok': False}",
    '{"isSuccess": "false"}',
    '{"status": "error"}',
    '{"status": "ERROR", "message": "no such order", "order": 7}',
    '{"errors": [{"message": "no such order"}], "data": null}',
    '{"error": {"code": 12}}',
    '{"error": "not found", "order_id": 7}',
    '{"errorMessage": "boom"}',
    '{"statusCode": 503, "body": ""}',
    '{"result": {"success": false}}',
    '{"isError": true, "content": []}',
    "Failed to refund",
    '"Failed to refund"',
    "\u274c Unable to reach the bank",
    "Couldn't find that order.",
    "[ERROR] no funds",
    "Error: no such order",
    "requests.exceptions.HTTPError: 502",
    "Permission denied",
    "404 Not Found",
]
FAILURES_OF_AN_ACTION = [
    '{"id": "re_1", "status": "failed"}',
    '{"status": "declined", "amount": 20}',
    '{"refunded": false}',
    '{"message": "Refund failed"}',
    '[{"success": false}]',
    "Refund failed: card declined",
    "Refund 123 failed.",
    "The card was declined.",
    "Order A1 not found",
    "Cannot refund a cancelled order",
]
SUCCESSES_OF_ANY_TOOL = [
    "",
    "(no output)",
    '{"errors": []}',
    '{"error": null}',
    '{"error": "", "error_code": 0}',
    '{"success": true, "order": {"status": "failed"}}',
    '{"passed": 10, "failed": 0, "errors": 0}',
    '{"status": 200}',
    '{"code": 415, "city": "San Francisco"}',
    "0 failed",
    "12 passed, 0 failed",
    "Done with 0 failed",
    "Failed: 0, passed: 12",
    "Error: none",
    "No tests failed.",
    "Error rate is 2%",
    "Failed logins today: 3",
    "Order marked as failed.",
    "Refunded. An earlier attempt had failed.",
]
SUCCESSES_OF_A_LOOK_UP = [
    '{"order_id": 7, "status": "failed"}',
    '{"id": 7, "status": "failed", "error": "card declined"}',
    '{"data": {"id": 7, "status": "failed"}}',
    '[{"id": 7, "status": "failed"}]',
    "Order 7 failed.",
    "Status: failed",
]


@pytest.mark.parametrize("tool", ["refund", "get_order"])
@pytest.mark.parametrize("result", FAILURES_OF_ANY_TOOL)
def test_a_result_that_reports_a_failure(tool, result):
    assert says_failure(tool, result)


@pytest.mark.parametrize("result", FAILURES_OF_AN_ACTION)
def test_an_action_that_did_not_take_effect(result):
    assert says_failure("refund", result)


@pytest.mark.parametrize("tool", ["refund", "get_order"])
@pytest.mark.parametrize("result", SUCCESSES_OF_ANY_TOOL)
def test_a_result_that_only_mentions_failure(tool, result):
    assert not says_failure(tool, result)


@pytest.mark.parametrize("tool", ["get_order", "lookupOrder", "shop__order_status"])
@pytest.mark.parametrize("result", SUCCESSES_OF_A_LOOK_UP)
def test_a_look_up_may_find_a_thing_that_failed(tool, result):
    assert not says_failure(tool, result)


def test_a_tool_that_rejects_has_succeeded_in_rejecting():
    assert not says_failure("reject_claim", '{"id": 7, "status": "rejected"}')


def test_stated_patterns_come_before_the_usual_forms():
    rule = ResultRule(failure=("^nope",), success=("already refunded",))
    assert rule.fails("refund", "NOPE 51")
    assert rule.fails("refund", "Error: no funds")
    assert not rule.fails("refund", "Error: already refunded")


@pytest.mark.parametrize(
    ("result", "has_failed"),
    [
        ("Refund was not processed", True),
        ('{"status": "payment_failed"}', True),
        ('{"success": false}\nPlease try again.', True),
        ("success: false\norder: A1", True),
        ("status=error", True),
        ('{"status": "no_error"}', False),
        ('{"success": true}\nAnything else?', False),
        ("success: true\nerror: none", False),
        ("passed: 12\nerrors: 2", False),
    ],
)
def test_a_verdict_is_read_from_plain_fields_and_before_a_remark(result, has_failed):
    assert says_failure("refund", result) is has_failed
