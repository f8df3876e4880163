import pytest

STEPS = """
import datetime, random
task, parts = sys.stdin.read(), os.environ["IPM_PARTS"]
house = "We are Acme. Be polite. Never swear. Keep secrets. "
now = f"Today is {random.choice(['Monday', 'Friday'])} {time.time()}. You are in {os.getcwd()}.\\n"
style = "Write in short sentences. Use plain words.\\n" * ("style" in parts)

def ask(system, user):
    post(messages=[{"role": "system", "content": system}, {"role": "user", "content": user}])

ask(now + house + "Refuse what is unsafe.", task)
ask(style + now + house + "Answer the question.", task + " and more" * 50)
for _ in range(2):
    ask("Summarise this passage: " + "".join(random.choices("abc de. ", k=200)), "Go.")
print('{"answer": 1}')
"""


def test_a_programs_steps_are_its_system_prompts_whatever_changes_in_them(bench):
    summary = bench.program(STEPS, "--parts", "style", "--ladder", "base,style", tasks=3).json
    prompts = summary["step_prompts"]
    assert sorted(prompts.values()) == ["Answer the question.", "Refuse what is unsafe.", "Summarise this passage:"]
    for rung in summary["rungs"].values():
        steps = {prompts[step].split()[0]: cost for step, cost in rung["cost_by_step"].items()}
        assert {step: cost["calls"] for step, cost in steps.items()} == {"Answer": 1, "Refuse": 1, "Summarise": 2}
        assert steps["Answer"]["usd"] > steps["Refuse"]["usd"]
        assert sum(cost["usd"] for cost in steps.values()) == pytest.approx(rung["cost"]["usd"])
    assert "Refuse what is unsafe" in bench.ipm("report", "run", "--full").out
    assert "Refuse what" not in bench.ipm("export", "run", "--public", "--json").out


def test_the_ladders_steps_are_its_roles(bench):
    rungs = bench.run("--ladder", "A2,A5", tasks=2).json["rungs"]
    assert list(rungs["A2"]["cost_by_step"]) == ["answer"]
    assert rungs["A5"]["cost_by_step"]["check"]["calls"] == 1
    for axis in ("calls", "tokens", "usd"):
        total = sum(cost[axis] for cost in rungs["A5"]["cost_by_step"].values())
        assert total == pytest.approx(rungs["A5"]["cost"][axis])
