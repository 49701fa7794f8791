// Sends one run with one tool call. The arguments are BROKER and PREFIX.

import com.fasterxml.jackson.databind.ObjectMapper;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

public class SendRun {
    public static void main(String[] args) throws Exception {
        String topic = args[1] + ".outcomes", agent = "java-agent", run = UUID.randomUUID().toString();
        List<Map<String, Object>> events = List.of(
            Map.of("type", "tool_call", "tool", "refund", "ok", true, "args", Map.of("order", 4411)),
            Map.of("type", "task_outcome", "success", true, "model_version", "atlas-2", "tokens", 8200));

        var json = new ObjectMapper();
        Map<String, Object> config = Map.of("bootstrap.servers", args[0]);
        try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
            for (var fields : events) {
                var event = new HashMap<>(fields);
                event.put("agent", agent);
                event.put("run_id", run);
                event.put("id", UUID.randomUUID().toString()); // so that a retry counts once
                event.put("time", Instant.now().toString());
                // One topic and one key keep the agent's order. In an agent, pass a callback instead of waiting.
                producer.send(new ProducerRecord<>(topic, agent, json.writeValueAsString(event))).get();
            }
        }
    }
}
