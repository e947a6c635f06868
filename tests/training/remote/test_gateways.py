from edge_runtime.mqtt.broker import BrokerSettings
from tests.edge_runtime.mqtt.links import ScriptedBroker
from training.remote.gateways import Gateways
from training.remote.rollout import Rollout


def test_a_named_gateway_is_found_on_a_broker_that_sends_nothing_retained_to_a_wildcard(keys):
    class AwsIotCore(ScriptedBroker):
        def on_subscribe(self, filters):
            if "kith/gw/status" in filters:
                self.send(0x31, b'\x00\x0ekith/gw/status{"version": "1.2.3"}')
            return super().on_subscribe(filters)

    with AwsIotCore() as broker, Gateways(BrokerSettings(url=broker.url), keys) as gateways:
        assert gateways.statuses() == {}
        Rollout(gateways, 1, print).targets(["gw"])
        assert gateways.statuses()["gw"].status.version == "1.2.3"
