package io.tidegate;

import java.util.concurrent.TimeUnit;
import javax.management.MBeanOperationInfo;
import javax.management.MBeanParameterInfo;
import javax.management.StandardMBean;

/** The controls as JMX operations. A subclass says how a caller is given each answer. */
public abstract class Operations extends StandardMBean implements Controls {
    final Pacing pacing;

    Operations(Pacing pacing) {
        super(Controls.class, false);
        this.pacing = pacing;
    }

    abstract String reply(Answer answer);

    /** Called once a request may have changed the metrics. */
    abstract void afterRequest();

    @Override
    public String status() {
        return reply(pacing.status());
    }

    @Override
    public String history() {
        return reply(pacing.request(Json.write(Json.object("op", "history", "name", pacing.monitor))));
    }

    @Override
    public String pause(String reason) {
        return setLimit(0, 0, reason);
    }

    @Override
    public String setLimit(long limit, long seconds, String reason) {
        return request(Json.setLimit(pacing.monitor, limit, TimeUnit.SECONDS.toMillis(seconds), reason));
    }

    @Override
    public String resume(String reason) {
        return request(Json.resume(pacing.monitor, reason));
    }

    @Override
    public String reload() {
        return request("{\"op\":\"reload\"}");
    }

    @Override
    public String request(String json) {
        Answer answer = pacing.request(json == null ? "" : json);
        afterRequest();
        return reply(answer);
    }

    @Override
    protected String getParameterName(MBeanOperationInfo op, MBeanParameterInfo bare, int index) {
        if (op.getName().equals("setLimit")) {
            return new String[] {"limit", "seconds", "reason"}[index];
        }
        return op.getName().equals("request") ? "json" : "reason";
    }
}
