package io.tidegate;

import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import javax.management.Attribute;
import javax.management.AttributeList;
import javax.management.AttributeNotFoundException;
import javax.management.JMException;
import javax.management.MBeanAttributeInfo;
import javax.management.MBeanInfo;
import javax.management.MBeanOperationInfo;
import javax.management.MBeanParameterInfo;
import javax.management.ObjectName;
import javax.management.StandardMBean;

/** The JMX bean: each metric and the status as attributes, and the controls as operations. */
public final class Bean extends StandardMBean implements Controls, AutoCloseable {
    public static final String NAME = "io.tidegate:type=Tidegate";
    private static final String STATUS = "Status";
    private static final long SNAPSHOT_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    private final Tidegate tidegate;
    private final String monitor;
    private final Log log;
    private ObjectName registered;
    private Map<String, Sample> snapshot;
    private long snapshotAt;

    private Bean(Tidegate tidegate, String monitor, Log log) {
        super(Controls.class, false);
        this.tidegate = tidegate;
        this.monitor = monitor;
        this.log = log;
    }

    /** Logs a failure, and never throws. */
    public static Bean register(Tidegate tidegate, String monitor, Log log) {
        Bean bean = new Bean(tidegate, monitor, log);
        try {
            bean.registered = ManagementFactory.getPlatformMBeanServer()
                .registerMBean(bean, new ObjectName(NAME)).getObjectName();
        } catch (JMException | RuntimeException failure) {
            log.write(Log.Level.ERROR, "cannot register " + NAME + ": " + failure);
        }
        return bean;
    }

    @Override
    public synchronized void close() {
        try {
            if (registered != null) {
                ManagementFactory.getPlatformMBeanServer().unregisterMBean(registered);
            }
        } catch (JMException failure) {
            log.write(Log.Level.WARNING, "cannot unregister " + NAME + ": " + failure);
        }
        registered = null;
    }

    @Override
    public String status() {
        return tidegate.request("{\"op\":\"status\"}");
    }

    @Override
    public String history() {
        return tidegate.request(ofMonitor("history", ""));
    }

    @Override
    public String pause(String reason) {
        return setLimit(0, 0, reason);
    }

    @Override
    public String setLimit(long limit, long seconds, String reason) {
        String duration = seconds == 0 ? "" : ",\"for\":" + TimeUnit.SECONDS.toMillis(seconds);
        return request(ofMonitor("set_limit", ",\"limit\":" + limit + duration + because(reason)));
    }

    @Override
    public String resume(String reason) {
        return request(ofMonitor("resume", because(reason)));
    }

    @Override
    public String reload() {
        return request("{\"op\":\"reload\"}");
    }

    @Override
    public String request(String json) {
        String answer = tidegate.request(json == null ? "" : json);
        synchronized (this) {
            snapshot = null;
        }
        return answer;
    }

    @Override
    public Object getAttribute(String name) throws AttributeNotFoundException {
        List<Attribute> found = getAttributes(new String[] {name}).asList();
        if (found.isEmpty()) {
            throw new AttributeNotFoundException(name);
        }
        return found.get(0).getValue();
    }

    @Override
    public AttributeList getAttributes(String[] names) {
        Map<String, Sample> samples = null;
        AttributeList found = new AttributeList();
        for (String name : names) {
            if (STATUS.equals(name)) {
                found.add(new Attribute(name, status()));
                continue;
            }
            samples = samples == null ? snapshot() : samples;
            if (samples.containsKey(name)) {
                found.add(new Attribute(name, samples.get(name).value));
            }
        }
        return found;
    }

    /** Made afresh each time, since a reload adds and drops metrics. */
    @Override
    public MBeanInfo getMBeanInfo() {
        List<MBeanAttributeInfo> attributes = new ArrayList<>();
        attributes.add(readOnly(STATUS, String.class, "The answer to status, as JSON"));
        for (Sample sample : snapshot().values()) {
            attributes.add(readOnly(sample.flatName(), Double.class, sample.help));
        }
        return new MBeanInfo(Bean.class.getName(), "tidegate's metrics and controls",
            attributes.toArray(new MBeanAttributeInfo[0]), null,
            super.getMBeanInfo().getOperations(), null);
    }

    @Override
    protected String getParameterName(MBeanOperationInfo op, MBeanParameterInfo bare, int index) {
        if (op.getName().equals("setLimit")) {
            return new String[] {"limit", "seconds", "reason"}[index];
        }
        return op.getName().equals("request") ? "json" : "reason";
    }

    /** Hadoop's /jmx, like many clients, asks for one attribute at a time. They share a snapshot. */
    private synchronized Map<String, Sample> snapshot() {
        if (snapshot == null || System.nanoTime() - snapshotAt > SNAPSHOT_NANOS) {
            Map<String, Sample> fresh = new LinkedHashMap<>();
            tidegate.samples().forEach(sample -> fresh.put(sample.flatName(), sample));
            snapshot = fresh;
            snapshotAt = System.nanoTime();
        }
        return snapshot;
    }

    private String ofMonitor(String op, String fields) {
        return "{\"op\":\"" + op + "\",\"name\":" + Json.quote(monitor) + fields + "}";
    }

    private static String because(String reason) {
        return ",\"reason\":" + Json.quote(reason);
    }

    private static MBeanAttributeInfo readOnly(String name, Class<?> type, String help) {
        return new MBeanAttributeInfo(name, type.getName(), help, true, false, false);
    }
}
