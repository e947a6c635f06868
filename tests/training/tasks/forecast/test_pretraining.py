import numpy as np
import torch
from click.testing import CliRunner

from training.models.graph_attention import SensorGraph
from training.tasks.forecast.backbone import EMBEDDING
from training.tasks.forecast.pretraining.__main__ import main
from training.tasks.forecast.pretraining.examples import INDEX, SENSORS, site_examples
from training.tasks.forecast.weights import SHIPPED, load_backbone


def error_over_last(backbone, sites):
    graph = SensorGraph(SENSORS, EMBEDDING, SENSORS - 1, torch.from_numpy(INDEX))
    graph.embedding.requires_grad_(False).zero_()
    ratios = []
    for site in sites:
        forecast = backbone.decode(backbone.encode(site.features(), graph), site.features())[:, :, 0]
        ratios.append(((site.change - forecast).abs() * site.weight).sum() / (site.change.abs() * site.weight).sum())
    return float(np.mean(ratios))


def test_the_command_rebuilds_weights_and_the_shipped_ones_fit_todays_features(tmp_path):
    threads = torch.get_num_threads()
    done = CliRunner().invoke(main, ["--steps", "6", "-o", str(tmp_path / "weights.npz")])
    torch.set_num_threads(threads)
    assert done.exit_code == 0, done.output

    rng = np.random.default_rng(99)
    unseen = [site_examples(rng) for _ in range(6)]
    assert (
        error_over_last(load_backbone(), unseen)
        < 0.85
        < error_over_last(load_backbone(tmp_path / "weights.npz"), unseen)
    )
    assert SHIPPED.stat().st_size < 2**19
