import pytest
import torch
from transformers import AutoModelForCausalLM

from generator.errors import InputError
from generator.understanding.assistant import Example
from tests.generator.understanding import support
from tests.generator.understanding.support import table

EXAMPLES = [
    Example(table([(5, 1, 1), (9, -3, 0)]), "What?", "a car"),
    Example(table([]), "A longer question, with </s> in it", "no"),
    Example(table([(2, 2, 2)] * 7, color=(1, 0, 0)), "?", "nothing at all"),
]


@pytest.fixture(scope="module")
def assistant(language_model):
    return support.assistant(language_model).eval()


def inputs_of(assistant, example):
    """What the language model is given for it."""
    seen = []
    hook = assistant.language.decoder.register_forward_pre_hook(
        lambda _, __, given: seen.append(given), with_kwargs=True
    )
    loss = assistant.read([example])[0]
    hook.remove()
    return seen[0]["inputs_embeds"].detach(), loss


def test_the_loss_and_the_answer_are_the_plain_language_models_after_the_gaussian_tokens(assistant, language_model):
    plain, ids = AutoModelForCausalLM.from_pretrained(language_model), assistant.language.ids
    inputs, loss = inputs_of(assistant, EXAMPLES[0])
    words = plain.get_input_embeddings()(torch.tensor([0, *ids("\nWhat?\na car"), 1]))
    assert inputs[0, 0].equal(words[0])
    assert inputs[0, 1 + 6 :].equal(words[1:-1])
    labels = torch.tensor([[-100] * (1 + 6 + 7) + ids("a car") + [1]])
    expected = plain(inputs_embeds=torch.cat([inputs, words[None, -1:]], dim=1), labels=labels).loss
    assert loss.item() == pytest.approx(expected.item(), rel=1e-5)
    written = plain.generate(inputs_embeds=inputs[:, :14], max_new_tokens=12, do_sample=False, eos_token_id=1)
    assert assistant.answer(EXAMPLES[:1], 12)[0].text == assistant.language.text(written[0].tolist())


def test_examples_in_a_batch_do_not_touch_each_other(assistant):
    alone = [assistant.read([example])[0].item() for example in EXAMPLES]
    assert assistant.read(EXAMPLES)[0].item() == pytest.approx(sum(alone) / 3, rel=1e-5)
    for example, answer in zip(EXAMPLES, assistant.answer(EXAMPLES, 10), strict=True):
        (own,) = assistant.answer([example], 10)
        assert (answer.text, answer.confidence) == (own.text, pytest.approx(own.confidence, rel=1e-4))


def test_the_tokens_depend_on_the_question_and_the_gaussians_but_not_on_their_order(assistant):
    def tokens(gaussians, question):
        return inputs_of(assistant, Example(gaussians, question))[0][0, 1:7]

    gaussians = EXAMPLES[0].gaussians
    assert torch.allclose(tokens(gaussians, "ab"), tokens(gaussians.flip(0), "ab"), atol=1e-5)
    assert not torch.allclose(tokens(gaussians, "ab"), tokens(gaussians, "ba"), atol=1e-5)
    assert not torch.allclose(tokens(gaussians, "ab"), tokens(gaussians[:1], "ab"), atol=1e-3)


def test_a_special_tokens_name_stays_text_and_too_long_a_question_is_refused(assistant):
    assert len(assistant.language.ids("</s>")) == 4
    with pytest.raises(InputError, match="reads at most 700"):
        assistant.answer([Example(table([]), "x" * 700)])


def test_what_is_no_language_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="is not a language model with safetensors weights"):
        support.assistant(tmp_path)
