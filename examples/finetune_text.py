"""Fine-tune MiniLM to route support messages to billing, delivery or account.

The messages are made up and model-labelled. They show the training loop, and are too few for a benchmark.
"""

import argparse
import sys
import time

import singe as sg
from semantic_search import MODEL, SentenceEncoder, describe_backend
from singe import nn, optim
from singe.nn import functional as F

MESSAGES = {
    "billing": [
        "I was charged twice this month.",
        "Please send me last year's invoices.",
        "Why did the price go up?",
        "My card was declined at checkout.",
        "I would like my money back.",
        "The discount code was not applied.",
        "Can I pay by bank transfer?",
        "There is a fee that I do not recognise.",
        "The tax on my receipt looks wrong.",
        "When will the refund reach me?",
        "You billed me after I cancelled.",
        "Is the yearly plan any cheaper?",
    ],
    "delivery": [
        "My parcel has not arrived.",
        "The box was crushed when it came.",
        "Do you ship to Norway?",
        "The tracking page shows nothing new.",
        "It was left at a neighbour's door.",
        "Can the driver come on Saturday instead?",
        "Only two of the three items turned up.",
        "My order is stuck at customs.",
        "How long does express shipping take?",
        "The courier says nobody was home.",
        "The package went to the wrong street.",
        "Where do I collect my shipment?",
    ],
    "account": [
        "I forgot my password.",
        "How do I change my email address?",
        "The verification code never works.",
        "Please delete my profile.",
        "Someone else has signed in as me.",
        "I am locked out after three tries.",
        "Can I merge my two logins?",
        "The app keeps signing me out.",
        "How do I turn on two-step verification?",
        "My username is spelled wrongly.",
        "The reset link has expired.",
        "I cannot log in on my new phone.",
    ],
}
HELD_OUT = 3  # of each topic's messages
BATCH_SIZE = 9


class Classifier(nn.Module):
    def __init__(self, name, classes):
        super().__init__()
        self.encoder = SentenceEncoder(name)
        self.width = self.encoder.bert.config["hidden_size"]
        self.head = nn.Linear(self.width, classes)

    def forward(self, sentences):
        # The vectors have length one, and a layer expects features of about that size each.
        return self.head(self.encoder(sentences) * self.width**0.5)


def examples(part):
    """The sentences in this slice of each topic, and their labels."""
    pairs = [(sentence, label) for label, topic in enumerate(MESSAGES.values()) for sentence in topic[part]]
    return [sentence for sentence, _ in pairs], sg.asarray([label for _, label in pairs])


@sg.no_grad()
def accuracy(model, sentences, labels):
    return (model.eval()(sentences).argmax(-1) == labels).float().mean().item()


def train(model, sentences, labels, epochs):
    """Yields each epoch's mean loss."""
    groups = [{"params": model.encoder.parameters()}, {"params": model.head.parameters(), "lr": 2e-3}]
    optimizer = optim.AdamW(groups, lr=3e-5)  # small steps for what is already trained
    for _ in range(epochs):
        model.train()
        total = 0.0
        for batch in sg.randperm(len(sentences)).split(BATCH_SIZE):
            optimizer.zero_grad()
            loss = F.cross_entropy(model([sentences[index] for index in batch.tolist()]), labels[batch])
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            total += loss.item() * len(batch)
        yield total / len(sentences)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL, help="a folder, or a name on Hugging Face (default: %(default)s)")
    parser.add_argument("--epochs", type=int, default=4, help="passes over the messages (default: %(default)s)")
    parser.add_argument("--save", metavar="FILE", help="write the trained weights to this safetensors file")
    args = parser.parse_args()
    if args.epochs < 1:
        parser.error(f"--epochs must be at least 1, not {args.epochs}")

    sg.manual_seed(0)
    try:
        print(f"Backend: {describe_backend()}")
        model = Classifier(args.model, len(MESSAGES))
    except (LookupError, OSError, RuntimeError, ValueError) as error:
        sys.exit(f"error: {error}")

    training, held_out = examples(slice(HELD_OUT, None)), examples(slice(HELD_OUT))
    print(f"Before training: held-out accuracy {accuracy(model, *held_out):.0%}", flush=True)
    start = time.perf_counter()
    for epoch, loss in enumerate(train(model, *training, args.epochs), 1):
        print(f"Epoch {epoch}: loss {loss:.3f}, held-out accuracy {accuracy(model, *held_out):.0%}", flush=True)
    print(f"Trained in {time.perf_counter() - start:.1f} s")
    if args.save:
        sg.save(model.state_dict(), args.save)


if __name__ == "__main__":
    main()
