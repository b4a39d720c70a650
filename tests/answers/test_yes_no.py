import pytest

from cosmos_demo.answers import is_yes_no_question, parse_yes_no


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("Yes", True),
        ("**No**, a car is coming.", False),
        ("no it is not", False),
        ("Yes. No cars are coming.", True),
        ("No one is there", False),
        ("No cars are coming, so yes.", True),
        ("A car is near. Therefore, the answer is **no**.", False),
        ("The road is clear.\n\nYes, it is safe.", True),
        ("The road is clear.\nAnswer: yes", True),
        ('{"answer": "No"}', False),
        ("Yes or no? A car is near. No.", False),
        ("It is narrow.\n**Conclusion**: Yes, it fits. Load it gently.", True),
        ("It is narrow.\n## Conclusion\n\nNo.\nFind another.", False),
        ("no\nThe lid is open.", False),
        ("Yes.\nVerdict: no.\nSorry.", None),
        ("Yes and no.", None),
        ("Yes, at first. But in the end, no.", None),
        ("No doubt it is safe.", None),
        ("There is a sign that says no.", None),
        ("It is dark, so no colours show.", None),
        ("Nothing like yesterday.", None),
        ("", None),
    ],
)
def test_a_yes_or_no_is_read(text, verdict):
    assert parse_yes_no(text) is verdict


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Is it safe to turn right?", True),
        ("does the ball fall", True),
        ("Look at the arm. Didn’t it move? Why?", True),
        ("When the light changes, can the car go?", True),
        ("Is it safe or not?", True),
        ("Are there any cars or trucks?", True),
        ("Can you see a dog?", True),
        ("Safe to go? Answer yes or no.", True),
        ("Is it red or blue?", False),
        ("Can you describe the clip?", False),
        ("Which car, do you think, is faster?", False),
        ("Is it possible? (A) Possible (B) Impossible", False),
        ("Isolate the cars.", False),
        ("", False),
    ],
)
def test_a_yes_or_no_question_is_recognised(question, expected):
    assert is_yes_no_question(question) is expected
